from pathlib import Path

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
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr


def test_a_file_that_does_not_speak_of_the_suite_may_be_broken(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[project\ndependencies = [\n "ascend-conformance",\n')
    assert find_project(tmp_path).jobs == []


def test_utf_16_is_refused_and_not_passed_over(tmp_path):
    (tmp_path / "pyproject.toml").write_text(PROJECT, encoding="utf-16")
    with pytest.raises(UsageError, match="must be saved as UTF-8"):
        find_project(tmp_path)
