"""Under `--npu-sim` no fault vanishes, unless the project has accepted it."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from ascend_conformance._pytest.npu_sim.known import KnownFindings

KERNELS = """
import contextlib, multiprocessing, threading, unittest
import pytest, torch, triton, triton.language as tl
import ascend_sim

@triton.jit
def put(out, slots):
    tl.store(out + tl.load(slots + tl.program_id(0)), tl.program_id(0))

@triton.jit
def assembly(out):
    tl.store(out, tl.inline_asm_elementwise("nop", "=r,r", [tl.load(out)], tl.float32, True, 1))

@triton.jit
def backwards():
    tl.arange(4, 2)

def scatter(*slots):
    put[(len(slots),)](out := torch.zeros(4), torch.tensor(slots))
    return out

def overrun():
    scatter(4)

def unsupported():
    assembly[(1,)](torch.ones(1))

def bad_launch():
    put[(1,)](torch.zeros(4))

def refused():
    backwards[(1,)]()

def quietly(launch):
    with contextlib.suppress(Exception):
        launch()
"""

# The name of each test begins with the outcome that it must have.
TESTS = """
from kernels import *

DEVICE_ERRORS = pytest.mark.parametrize("launch", [bad_launch, refused])
ALL_ERRORS = pytest.mark.parametrize("launch", [bad_launch, refused, overrun])

@ALL_ERRORS
def test_failure_swallowed(launch):
    quietly(launch)

@DEVICE_ERRORS
def test_passed_expected(launch):
    with pytest.raises(Exception):
        launch()
    pytest.raises(Exception, launch)
    unittest.TestCase().assertRaises(Exception, launch)
    with pytest.raises(KeyError):
        try:
            launch()
        except Exception as error:
            raise KeyError from error

@DEVICE_ERRORS
def test_failure_one_expected_and_one_swallowed(launch):
    quietly(launch)
    with pytest.raises(Exception):
        launch()

def test_failure_expecting_what_a_device_does_not_raise():
    with pytest.raises(Exception):
        overrun()

@ALL_ERRORS
@pytest.mark.parametrize("give_up", [pytest.skip, pytest.xfail])
def test_failure_giving_up(launch, give_up):
    try:
        launch()
    except Exception:
        give_up("not here")

@pytest.mark.xfail(reason="inexact")
def test_failure_marked_for_another_reason():
    overrun()

@pytest.mark.xfail(raises=ascend_sim.KernelFault)
def test_skipped_marked_for_the_fault():
    overrun()

@pytest.mark.xfail(raises=(KeyError, ascend_sim.KernelFault))
def test_skipped_marked_for_the_fault_among_others():
    overrun()

@pytest.mark.xfail(raises=(KeyError, Exception))
def test_failure_marked_for_any_exception():
    overrun()

@DEVICE_ERRORS
@pytest.mark.xfail
def test_skipped_marked_for_what_a_device_raises(launch):
    launch()

@pytest.fixture
def before():
    quietly(overrun)

@pytest.fixture
def after():
    yield
    quietly(overrun)

def test_error_in_setup(before):
    pass

def test_error_in_teardown(after):
    pass

@pytest.mark.parametrize("kind", [threading.Thread, multiprocessing.get_context("fork").Process])
def test_failure_elsewhere(kind):
    worker = kind(target=quietly, args=[overrun])
    worker.start()
    worker.join()

def test_failure_nested():
    with ascend_sim.simulate():
        quietly(overrun)

@triton.autotune([triton.Config({"BLOCK": 1}), triton.Config({"BLOCK": 2})], key=[])
@triton.jit
def mark_and_count(mark, count, BLOCK: tl.constexpr):
    tl.store(mark, 1)
    tl.atomic_add(count, 1)

@pytest.mark.parametrize("again", [0, 1])
def test_failure_after_autotuning(again):
    mark_and_count[(1,)](torch.empty(1), count := torch.zeros(1))
    assert count.item() == 1

def test_passed_after_all_that():
    assert scatter(3, 2).tolist() == [0, 0, 1, 0]
"""


def run_pytest(folder, files, *arguments):
    for name, source in {"kernels.py": KERNELS, **files}.items():
        (folder / name).write_text(source)
    line = [sys.executable, "-m", "pytest", "--npu-sim", "--junitxml=out.xml", *arguments]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=300)


def wrong_outcomes(folder, count):
    cases = list(ElementTree.parse(folder / "out.xml").iter("testcase"))
    assert len(cases) == count
    outcomes = {case.get("name"): next((child.tag for child in case), "passed") for case in cases}
    return {name: outcome for name, outcome in outcomes.items() if not name.startswith(f"test_{outcome}")}


@pytest.mark.ascend_front_end
def test_each_way_of_hiding_a_fault(tmp_path):
    done = run_pytest(tmp_path, {"test_project.py": TESTS})
    assert wrong_outcomes(tmp_path, 28) == {}, done.stdout
    assert "restore_value=['count']" in done.stdout
    assert "swallowed-error (simulated)" in done.stdout
    assert "in a test that is marked xfail: out-of-bounds" in done.stdout


SKIPPING_MODULE = """
from kernels import *
try:
    unsupported()
except Exception:
    pytest.skip("not here", allow_module_level=True)
"""
PROBING_MODULE = "from kernels import *\nquietly(unsupported)\ndef test_fallback():\n    pass\n"


def test_a_module_that_could_not_be_simulated_is_inconclusive(tmp_path):
    done = run_pytest(tmp_path, {"test_skipping.py": SKIPPING_MODULE, "test_probing.py": PROBING_MODULE}, "-n", "1")
    assert done.returncode == 2, done.stdout
    assert "2 tests are inconclusive" in done.stdout
    assert "no kernel was launched" in done.stdout


def test_a_fault_after_the_last_test_fails_the_run(tmp_path):
    conftest = "from kernels import *\ndef pytest_sessionfinish():\n    quietly(overrun)\n"
    done = run_pytest(tmp_path, {"conftest.py": conftest, "test_it.py": "def test_it():\n    pass\n"})
    assert done.returncode == 1, done.stdout
    assert "FAILED outside any test: out-of-bounds" in done.stdout


@pytest.mark.ascend_front_end
def test_accepted_findings(tmp_path):
    settings = """
[pytest]
npu_sim_known =
    race: tl.store(out + tl.load(slots + tl.program_id(0)), tl.program_id(0))
    compile-error: tl.arange(4, 2)
    race: tl.store(gone, 0)
"""
    tests = """
from kernels import *

def test_passed_with_a_shared_slot():
    assert scatter(0, 0, 3)[3] == 2

def test_failure_of_another_kind():
    scatter(0, 0, 4)

def test_failure_of_the_tests_own():
    assert scatter(0, 0, 3)[3] == 7

def test_skipped_since_the_launch_stops():
    refused()
"""
    done = run_pytest(tmp_path, {"pytest.ini": settings, "test_project.py": tests})
    assert wrong_outcomes(tmp_path, 4) == {}, done.stdout
    assert f"accepted by npu_sim_known: race at {tmp_path}/kernels.py:8" in done.stdout
    assert "1 tests are inconclusive" in done.stdout
    assert "not met, though npu_sim_known lists it: race: tl.store(gone, 0)" in done.stdout


LONG_STORES = """
from kernels import *

@triton.jit
def exchange(cache, slots, seen):
    me = tl.program_id(0)
    tl.store(seen + me, tl.load(cache + 3, me == 0, other=0))
    tl.store(
        cache + tl.load(slots + me),
        me,
    )

@triton.jit
def collide(out):
    me = tl.program_id(0)
    tl.store(
        out,
        me,
    )

@triton.jit
def collide_by_line(out):
    number = tl.program_id(0)
    tl.store(
        out,
        number,
    )

def test_passed_with_a_shared_slot():
    exchange[(3,)](torch.zeros(4), torch.tensor([0, 0, 2]), torch.empty(3))

def test_failure_of_a_race_with_a_load():
    exchange[(3,)](torch.zeros(4), torch.tensor([0, 0, 3]), torch.empty(3))

def test_failure_of_another_statement():
    collide[(2,)](torch.zeros(1))

def test_passed_by_one_line():
    collide_by_line[(2,)](torch.zeros(1))
"""


@pytest.mark.ascend_front_end
def test_an_entry_accepts_only_its_own_statement(tmp_path):
    settings = "[pytest]\nnpu_sim_known =\n  race: tl.store( cache+tl.load(slots + me), me, )\n  race: number,\n"
    done = run_pytest(tmp_path, {"pytest.ini": settings, "test_project.py": LONG_STORES})
    assert wrong_outcomes(tmp_path, 4) == {}, done.stdout
    assert "write `race: tl.store(out, number)`" in done.stdout
    assert "not met" not in done.stdout


@pytest.mark.parametrize(("entry", "complaint"), [("rase: tl.store(x, 0)", "no kind"), ("race", "not of the form")])
def test_a_bad_entry_is_refused(entry, complaint):
    with pytest.raises(pytest.UsageError, match=complaint):
        KnownFindings([entry])
