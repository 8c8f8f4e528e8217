from pathlib import Path
from unittest.mock import Mock

import msgspec
import pytest

from ascend_conformance._config.project import find_project
from ascend_conformance._errors import UsageError
from ascend_conformance._planning import make_jobs

PROJECT = """[project]
name = "mine"

[[tool.ascend-conformance.implementations]]
operator = "softmax_lse"
implementation = "daily.py:right"
only = ["dtype=float16", "N=1..64"]
"""


def jobs(*request):
    return [(job.operator, job.implementation, job.only) for job in make_jobs(*request, find_project(Path()), "sim")]


def test_it_is_found_from_a_folder_below(daily, tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text(PROJECT, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    domain = ["dtype=float16", "N=1..64"]
    assert jobs([], [], []) == [("softmax_lse", "../daily.py:right", domain)]
    assert jobs(["softmax_lse"], [f"{daily}:right"], ["M=1"]) == [("softmax_lse", f"{daily}:right", [*domain, "M=1"])]
    assert jobs(["softmax_lse"], [f"{daily}:raising"], []) == [("softmax_lse", f"{daily}:raising", [])]
    with pytest.raises(UsageError, match="lists no implementation of gather"):
        jobs(["gather"], [], [])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("only", "onyl", "pyproject.toml:7: unknown key 'onyl'; did you mean only?"),
        ("implementations", "impls", "pyproject.toml:4: unknown key 'impls'; did you mean implementations?"),
        ("conformance", "conformence", "pyproject.toml:4: unknown table 'ascend-conformence'; did you mean"),
        ("[[tool.", "[[", "pyproject.toml:4: unknown table 'ascend-conformance'; did you mean [tool.ascend-conf"),
        ("daily", "absent", "pyproject.toml:6: absent.py:right: there is no file"),
        ("float16", "float17", "pyproject.toml:7: unknown value of dtype"),
        ("[[tool.ascend-conformance.implementations]]", "[tool.ascend-conformance.implementations]", ":4: begin each"),
    ],
)
def test_a_mistake_gets_its_line(invoke, daily, tmp_path, old, new, message):
    (tmp_path / "pyproject.toml").write_text(PROJECT.replace(old, new))
    done = invoke("run")
    assert done.exit_code == 2, done.stderr
    assert message in done.stderr


def test_a_file_that_does_not_speak_of_the_suite_may_be_broken(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[project\ndependencies = [\n "ascend-conformance",\n')
    assert find_project(tmp_path).jobs == []


def test_bare_carriage_returns_are_refused_and_not_passed_over(tmp_path):
    (tmp_path / "pyproject.toml").write_text(PROJECT, newline="\r")
    with pytest.raises(UsageError, match="not valid TOML"):
        find_project(tmp_path)


def test_utf_16_is_refused_and_not_passed_over(tmp_path):
    (tmp_path / "pyproject.toml").write_text(PROJECT, encoding="utf-16")
    with pytest.raises(UsageError, match="must be saved as UTF-8"):
        find_project(tmp_path)


@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "x = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", '"a"', " 'a=' "])
def test_a_key_of_very_many_parts_is_refused(tmp_path, line, part):
    (tmp_path / "pyproject.toml").write_text(PROJECT + line.format(".".join([part] * 20_000)))
    with pytest.raises(UsageError, match=r"toml:8: a dotted key has more than the limit of 32 parts"):
        find_project(tmp_path)


def test_dots_in_strings_comments_and_numbers_are_no_key(daily, tmp_path):
    dots = "a." * 99
    others = f'# {dots}\na = "\\"{dots}"\nb = \'\'\'\n\'{dots}\'\'\'\nc = """\n"{dots}""""\nd = [{"1.5, " * 99}]\n'
    (tmp_path / "pyproject.toml").write_text(others + PROJECT)
    assert len(find_project(tmp_path).jobs) == 1


def test_a_mistake_in_the_last_of_many_entries_takes_one_more_parse(daily, tmp_path, monkeypatch):
    entry = PROJECT.partition("\n\n")[2]
    (tmp_path / "pyproject.toml").write_text(entry * 600 + entry.replace("float16", "float17"))
    parse = Mock(wraps=msgspec.toml.decode)
    monkeypatch.setattr(msgspec.toml, "decode", parse)
    with pytest.raises(UsageError, match="toml:2404: unknown value"):
        find_project(tmp_path)
    assert parse.call_count == 2


def test_init_without_an_operator_prints_tables_and_changes_no_file(invoke, tmp_path):
    nothing = invoke("init")
    assert nothing.exit_code == 2
    assert "No Ascend C code was found" in nothing.stderr
    (tmp_path / "CMakeLists.txt").write_text("ascendc_library(ops SHARED kernel.cpp ${MORE})")
    (tmp_path / "kernel.cpp").write_text("__global__ __aicore__ void kernel() {}")
    (tmp_path / "pyproject.toml").write_text("# mine")
    done = invoke("init")
    assert done.exit_code == 0
    assert 'library = "libops.so"\nsources = ["kernel.cpp"]' in done.stdout
    assert "<MORE> is left out" in done.stderr
    assert (tmp_path / "pyproject.toml").read_text() == "# mine"
    assert invoke("init", "--impl", "a.py:b").exit_code == 2
