"""Programs and files of the first release, commit 0867f3e, still work.

That release ran first_release/project, and wrote its known.toml and its report. Only the project's folder was renamed
in them. Never change those files. pinned_cases.jsonl guards the tensors of stored cases.
"""

import json
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ascend_reports.internal import KINDS

RELEASE = Path(__file__).with_name("first_release")
SURFACE = runpy.run_path(str(RELEASE / "surface.py"))
OLD_CHECKS = json.loads((RELEASE / "project/report/results.json").read_bytes())["checks"]
OLD_KINDS = """
    wrong-value wrong-shape wrong-dtype wrong-type unwritten-result input-modified out-of-bounds exception crash hang
    broken-law unstable-bits reduced-precision missing-refusal undefined-value race offset-overflow grid-limit
    endless-loop assertion compile-error on-chip-overflow masked-lane-out-of-bounds masked-store-overlap
    inexact-division empty-grid autotune-mismatch
"""


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(RELEASE / "project", tmp_path, dirs_exist_ok=True)


@pytest.fixture
def python(project):
    return lambda *arguments: subprocess.run([sys.executable, *arguments], cwd=project, capture_output=True, text=True)


def breaks(name, old, new):
    """Lists what a caller of the old parameters, flags or values would miss."""
    if new is None:
        return [f"{name} is gone"]
    # A parameter may gain a default.
    kept = {*new, *(word.partition("=")[0] for word in new)}
    if SURFACE["ANY_KEYWORD"] in new:
        kept |= {word for word in old if not word[0].isdigit()}
    problems = [f"{name} lost {word}" for word in old if word not in kept]
    if name.startswith("python"):
        problems += [f"{name} needs {word}" for word in new if "=" not in word and word not in old]
    return problems


def test_every_name_parameter_flag_and_axis_is_still_there():
    today = SURFACE["describe"]()
    released = [line.split("\t") for line in (RELEASE / "surface.txt").read_text().splitlines()]
    assert [problem for name, *words in released for problem in breaks(name, words, today.get(name))] == []
    assert set(OLD_KINDS.split()) <= set(KINDS)


@pytest.mark.parametrize(
    ("new", "is_break"),
    [
        (["0:x=1", "1:y=2", "z=3"], False),
        (["0:x", "1:y=3"], True),
        (["0:y=2", "1:x"], True),
        (["0:x", "1:y=2", "z"], True),
        (None, True),
    ],
)
def test_a_change_that_breaks_callers_is_noticed(new, is_break):
    assert bool(breaks("python f", ["0:x", "1:y=2"], new)) == is_break


def verdicts_and_kinds(checks):
    return {check["operator"]: (check["verdict"], {each["kind"] for each in check["findings"]}) for check in checks}


def test_its_project_gets_the_same_verdicts_and_its_cases_are_tried_again(project, command, invoke):
    shutil.copytree(project / "report", project / "conformance-report")
    done = command("run", "--cases", 10, "-j", 1)
    assert (done.returncode, verdicts_and_kinds(done.checks)) == (1, verdicts_and_kinds(OLD_CHECKS)), done.stdout
    assert all(check["kept_cases"] for check in done.checks)
    changes = invoke("diff", "report", "conformance-report")
    assert changes.exit_code == 0, changes.output
    assert invoke("report", "report").exit_code == 1
    assert "norm_of_a_sum" in (project / "report/index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "finding", [each for check in OLD_CHECKS for each in check["findings"]], ids=lambda finding: finding["kind"]
)
@pytest.mark.sweep
def test_its_replay_commands_show_the_same_fault(project, command, finding):
    done = command(*shlex.split(finding["replay"])[1:], "--out", "conformance-report")
    (again,) = done.checks[0]["findings"]
    assert again["kind"] == finding["kind"]
    # The message has the values of the tensors. Bounds may change, and a refusal's message lists other cases too.
    assert finding["message"].startswith(again["message"].partition(" ± ")[0])


@pytest.mark.sweep
def test_its_script_for_a_bug_report_shows_the_fault(python):
    done = python("report/cases/gather-b6a68cfc7e-4ca1.py", "sim")
    assert done.returncode == 1
    assert "KernelFault" in done.stderr
    assert "out-of-bounds" in done.stderr


@pytest.mark.slow
def test_its_program_runs(project, monkeypatch):
    monkeypatch.syspath_prepend(project)
    monkeypatch.delitem(sys.modules, "kernels", raising=False)
    try:
        assert runpy.run_path(str(project / "its_program.py"))["finding"].kind == "out-of-bounds"
    finally:
        sys.modules.pop("kernels", None)


@pytest.mark.slow
def test_its_tests_pass(python):
    done = python("-m", "pytest", "--npu-sim", "--npu-sim-soc=Ascend910B2", "--conformance-seed=1", "its_tests.py")
    assert done.returncode == 0, done.stdout
    assert "4 passed" in done.stdout
