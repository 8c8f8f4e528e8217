import re
import runpy
import shlex
from pathlib import Path

import msgspec
import pytest

from ascend_conformance._cli import main
from ascend_reports import Check, Finding, Results
from ascend_reports.internal import KINDS

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_its_python_runs_and_checks_itself(page, tmp_path):
    for code in blocks(page, "python"):
        assert "assert " in code
        (tmp_path / "example.py").write_text(code, encoding="utf-8")
        runpy.run_path(str(tmp_path / "example.py"))


@pytest.mark.parametrize("page", PAGES)
def test_its_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", PAGES[page].read_text(encoding="utf-8")):
        text = (PAGES[page].parent / (file or page)).read_text(encoding="utf-8", errors="replace")
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in text.lower().replace(".", "")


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
        program, *words = shlex.split(line, comments=True)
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
    (tmp_path / "known.toml").write_text(blocks("fuzzing.md", "toml")[0])
    (tmp_path / "pyproject.toml").write_text(blocks("own-operators.md", "toml")[0])
    done = command("run", "--only", "dtype=float16", "--cases", 9)
    assert (done.returncode, done.checks[0]["verdict"]) == (0, "known")


def test_the_tests_that_it_shows_are_the_examples():
    with_the_fixture, with_hypothesis = blocks("own-operators.md", "py")
    assert with_the_fixture == (ROOT / "examples/own_operator/test_rms_norm.py").read_text()
    assert (ROOT / "examples/cache_write/test_write_cache.py").read_text().endswith(with_hypothesis)


def test_it_explains_every_kind_of_finding():
    pages = ("checking.md", "simulator.md", "ascend-c.md")
    rows = re.findall(r"(?m)^\| (`.*?`) \|", "".join(PAGES[page].read_text() for page in pages))
    assert set(KINDS) <= set(re.findall(r"`(.*?)`", " ".join(rows)))
