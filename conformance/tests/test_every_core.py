"""One check runs its cases on several cores, and comes to the same as on one."""

import subprocess
import sys
from pathlib import Path

import pytest

from ascend_conformance._engine.check import run_check
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._sandbox.processes import ForkServer

FILE = Path(__file__).with_name("implementations") / "in_processes.py"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def on_cores(_private_cache):
    with ForkServer() as server, ForkServer(copy_of=server) as first, ForkServer(copy_of=server) as second:

        def run(name, cores):
            job = Job("softmax_lse", f"{FILE}:{name}", ["N=1..2000", "dtype=float32"])
            return run_check(job, Settings(cases=80), server, copies=[first, second] if cores == 2 else []).check

        yield run


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_cases_and_the_findings_do_not_depend_on_the_cores(on_cores, tmp_path):
    alone = on_cores("noted", cores=1)
    processes = len(list(tmp_path.glob("process-*")))
    shared = on_cores("noted", cores=2)
    assert len(list(tmp_path.glob("process-*"))) == 2 * processes + 2
    assert alone.verdict == "fail"
    alone.seconds = shared.seconds
    assert shared == alone


def test_a_crash_on_another_core_is_a_finding(on_cores):
    (finding,) = [each for each in on_cores("crashes_on_long_rows", cores=2).findings if each.severity == "error"]
    assert finding.kind == "crash"
    assert finding.case["axes"]["N"] > 1000


def test_an_implementation_that_allows_one_process_still_passes(on_cores):
    check = on_cores("alone", cores=2)
    assert (check.verdict, check.cases) == ("pass", 80)


def test_the_first_error_is_printed_before_the_summary(command):
    done = command("run", "softmax_lse", "--impl", f"{FILE}:noted", "--only", "N=7", "--cases", 5)
    assert done.stderr.startswith("Found wrong-value in softmax_lse")
    assert done.returncode == 1


def test_the_commands_that_only_read_results_do_not_import_torch():
    code = "import sys, ascend_conformance._cli.reporting, ascend_conformance._sandbox.processes; print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
