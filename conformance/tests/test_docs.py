import re
import runpy
import shlex
from pathlib import Path

import msgspec
import pytest

from ascend_conformance._cli import main
from ascend_conformance._pytest import plugin
from ascend_reports import Check, Finding, Results

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_its_python_runs_and_checks_itself(page, tmp_path):
    for code in blocks(page, "python"):
        assert "assert " in code
        (tmp_path / "example.py").write_text(code, encoding="utf-8")
        runpy.run_path(str(tmp_path / "example.py"))


def anchors_of(path):
    """Gives the anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_its_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", PAGES[page].read_text(encoding="utf-8"))
    for link in re.findall(r"\]\((?!https://)(\S*?)\)", prose):
        file, _, anchor = link.partition("#")
        target = PAGES[page].parent / (file or page)
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@pytest.mark.parametrize("readme", [page for page in PAGES if page.startswith("README")])
def test_a_readme_links_every_page(readme):
    text = PAGES[readme].read_text(encoding="utf-8")
    assert [page for page in PAGES if page != readme and f"{page})" not in text] == []


def test_the_stored_case_replays(command, tmp_path):
    (tmp_path / "case.json").write_text(blocks("formats.md", "json")[0])
    assert command("replay", "case.json").returncode == 0


def test_every_field_of_the_results_is_listed():
    text = PAGES["formats.md"].read_text(encoding="utf-8")
    fields = (field.name for struct in (Results, Check, Finding) for field in msgspec.structs.fields(struct))
    assert [name for name in fields if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")])
def test_its_commands_have_those_flags_and_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for line in "".join(blocks(page, "sh")).splitlines():
        without_redirection = line.partition(" >")[0]
        program, *words = shlex.split(without_redirection, comments=True)
        if program == "ascend-conformance":
            main.commands[words[0]].make_context(words[0], words[1:])
        assert all(
            Path(word.partition(":")[0]).exists() for word in (program, *words) if re.match("examples/|scripts/", word)
        )


@pytest.mark.parametrize(
    "line",
    [
        line
        for page in PAGES
        for line in "".join(blocks(page, "sh")).splitlines()
        if re.match("ascend.* examples/", line)
    ],
)
@pytest.mark.sweep(sample="ascend_c")
def test_its_commands_on_the_examples_pass(command, tmp_path, line):
    """With few cases. The other commands name the reader's own files or machines."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    words = shlex.split(line)[1:]
    done = command(*words, "--cases", 1, *["--seed", 0] * (words[0] == "fuzz"))
    assert (done.returncode, done.checks[0]["verdict"]) == (0, "pass"), done.stdout


def test_its_toml_files_work(command, daily, tmp_path):
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/softmax.py").write_text(daily.read_text() + "softmax = past_a_tile")
    (tmp_path / "known.toml").write_text(blocks("known-failures.md", "toml")[0])
    (tmp_path / "pyproject.toml").write_text(blocks("checking.md", "toml")[0])
    done = command("run", "--only", "dtype=float16", "--cases", 9)
    assert (done.returncode, done.checks[0]["verdict"]) == (0, "known")


def test_the_tests_that_it_shows_are_the_examples():
    with_the_fixture, with_hypothesis = blocks("own-tests.md", "py")
    assert with_the_fixture == (ROOT / "examples/own_operator/test_rms_norm.py").read_text()
    assert (ROOT / "examples/cache_write/test_write_cache.py").read_text().endswith(with_hypothesis)


def flags_in_tables():
    """Gives the second cell of each flag's row."""
    rows = re.findall(r"(?m)^\| (`-.*?) \| (.*?) \|", PAGES["commands.md"].read_text(encoding="utf-8"))
    return {flag: cell for flags, cell in rows for flag in re.findall(r"`(-[\w-]+)", flags)}


def test_every_command_and_flag_is_listed():
    commands_by_flag = {}
    for name, command in main.commands.items():
        assert re.search(rf"(?m)^\| `{name}[ `]", PAGES["commands.md"].read_text(encoding="utf-8"))
        for flag in (flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")):
            commands_by_flag.setdefault(flag, set()).add(name)
    listed = flags_in_tables()
    of_pytest = {flag for flag in listed if flag.startswith(("--npu-sim", "--conformance"))}
    assert {flag: set(listed[flag].split(", ")) for flag in listed.keys() - of_pytest} == commands_by_flag
    assert of_pytest == set(re.findall(r'add\(\s*"(--[\w-]+)"', Path(plugin.__file__).read_text(encoding="utf-8")))


def test_the_list_of_ascend_c_calls_is_current():
    page = runpy.run_path(str(ROOT / "scripts/list_ascend_c_calls.py"))["render_page"]()
    assert page == PAGES["ascend-c-supported.md"].read_text(encoding="utf-8"), "run scripts/list_ascend_c_calls.py"
    simulated, _, missing = page.partition("## Not simulated")
    # A macro defines Add, TPipe inherits InitBuffer, and ReadSpmBuffer only reports a gap.
    assert "`Add`" in simulated
    assert re.search(r"\*\*TPipe:[^|]*`InitBuffer`", simulated)
    assert "`ReadSpmBuffer`" in missing
    assert "`ReadSpmBuffer`" not in simulated
