"""`pytest --npu-sim` as a merge gate: known failures, gaps of the simulator, the budget and the reports."""

import argparse
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from ascend_conformance._config.known import EntryForTests, read_known, read_known_for_tests
from ascend_conformance._errors import UsageError
from ascend_conformance._pytest.npu_sim.errors import gap_behind
from ascend_conformance._pytest.npu_sim.hooks import _simulation_options
from ascend_reports import read_results
from ascend_sim import Unsupported

KERNELS = """
import contextlib, signal, threading, time
import pytest, torch, triton, triton.language as tl

@triton.jit
def put(out, slots):
    slot = tl.load(slots + tl.program_id(0))
    if slot == 99:
        slot = slot - 1
    tl.store(
        out + slot,
        tl.program_id(0),
    )

@triton.jit
def assembly(out):
    tl.store(out, tl.inline_asm_elementwise("nop", "=r,r", [tl.load(out)], tl.float32, True, 1))

@triton.jit
def count(out, end):
    total = 0
    for _ in range(end):
        total += tl.load(out)
    tl.store(out, total)

@triton.jit
def miss(out, end):
    position = 0
    while position != end:
        position += 2 + tl.load(out)

def stall():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    time.sleep(200)

def scatter(*slots):
    put[(len(slots),)](out := torch.zeros(4, device="npu"), torch.tensor(slots, device="npu"))
    return out.tolist()

def unsupported():
    assembly[(1,)](torch.ones(1, device="npu"))

def unanswered():
    torch.npu.something_new()

def quietly(launch):
    with contextlib.suppress(Exception):
        launch()
"""


def run_pytest(folder, files, *arguments):
    for name, source in {"kernels.py": KERNELS, **files}.items():
        (folder / name).write_text(source)
    line = [sys.executable, "-m", "pytest", "--npu-sim", *arguments]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=300)
    done.results = read_results(folder / "conformance-report/results.json")
    (done.check,) = done.results.checks
    done.tests = {test.id.rpartition("::")[2]: test for test in done.check.tests}
    return done


def wrong_outcomes(done):
    """The name of each test begins with the outcome that it must have."""
    return {name: test for name, test in done.tests.items() if not name.startswith(f"test_{test.outcome}")}


FAULTY = """
from kernels import *

@pytest.mark.parametrize("slot", [0, 1])
def test_race(slot):
    assert scatter(slot, slot, 3)[3] == 2

def test_wrong():
    assert scatter(0, 1)[1] == 7

def test_raising():
    {}["key"]

def test_right():
    assert scatter(0, 1)[1] == 1

def test_host_only():
    pass

@pytest.mark.skip(reason="not today")
def test_skipped():
    pass
"""
STALE = '[[known]]\ntest = "*::test_right"\nkind = "race"\nreason = "mended"\n'
FOR_AN_OPERATOR = '[[known]]\noperator = "mine"\nimplementation = "a.py:f"\nkind = "race"\nreason = "other"\n'


@pytest.mark.slow
@pytest.mark.ascend_front_end
@pytest.mark.sweep
def test_the_printed_entries_excuse_their_findings_and_no_others(tmp_path):
    done = run_pytest(tmp_path, {"test_it.py": FAULTY})
    assert done.returncode == 1
    assert "1 passed with kernels launched, 1 passed with no kernel launched, 4 failed, 1 skipped" in done.stdout
    assert "launched no kernel, so they checked none:\n  test_it.py::test_host_only\n" in done.stdout
    assert f"{tmp_path}/kernels.py:9" in done.check.lines_never_run
    race, raising, wrong = done.check.findings
    assert (race.kind, raising.kind, wrong.kind) == ("race", "exception", "wrong-value")
    assert 'test = "test_it.py::test_race"\nkind = "race"\nline = "tl.store(out + slot, tl.prog' in race.known_entry
    junit = ElementTree.parse(tmp_path / "conformance-report/junit.xml").find("testsuite")
    assert [junit.get(name) for name in ("tests", "failures", "skipped")] == ["7", "4", "2"]

    printed = re.findall(r"(?s)\[\[known\]\].*?link = \"\"\n", done.stdout)
    files = {
        "known.toml": "".join([STALE, FOR_AN_OPERATOR, *printed]),
        "pyproject.toml": '[tool.ascend-conformance]\nknown = "known.toml"',
        "test_it.py": FAULTY.replace("[0, 1]", "[0, 1, 2]").replace("== 2", "== (2 if slot < 2 else 9)"),
        "test_other.py": "from kernels import *\ndef test_stalled(): stall()\ndef test_same_race(): scatter(0, 0)",
    }
    done = run_pytest(tmp_path, files, "-n", "1", "--npu-sim-seconds=1")
    assert {name: test.outcome for name, test in done.tests.items()} == {
        **dict.fromkeys(["test_race[0]", "test_race[1]", "test_wrong", "test_raising"], "known"),
        **dict.fromkeys(["test_race[2]", "test_same_race"], "fail"),
        "test_right": "pass",
        "test_stalled": "inconclusive",
        "test_host_only": "no_kernel",
        "test_skipped": "skipped",
    }
    assert (done.returncode, done.results.incomplete) == (1, None)
    assert "known.toml:1 no longer fails in the 1 tests that ran" in done.stdout
    assert list(done.check.cases_stopped.values()) == [1]
    assert f"{tmp_path}/kernels.py:9" in done.check.lines_never_run


GAPS = """
from kernels import *

GAPS = pytest.mark.parametrize("gap", [unsupported, unanswered])

@GAPS
def test_inconclusive_wrapped(gap):
    try:
        gap()
    except Exception as error:
        cause = error
    raise RuntimeError("wrapped", cause)

@GAPS
def test_inconclusive_expected(gap):
    with pytest.raises(Exception):
        gap()

@GAPS
def test_inconclusive_in_a_thread(gap):
    thread = threading.Thread(target=gap)
    thread.start()
    thread.join()

@GAPS
@pytest.mark.xfail(strict=True)
def test_inconclusive_marked(gap):
    gap()

def test_inconclusive_caught_and_then_wrong():
    quietly(unsupported)
    assert False

def test_inconclusive_with_a_fault_that_may_follow_from_it():
    quietly(unsupported)
    scatter(0, 0)

def test_fail_before_it():
    quietly(lambda: scatter(0, 0))
    unsupported()

def test_inconclusive_module():
    import torch_npu.something.new

@pytest.fixture(scope="module")
def shared():
    quietly(unsupported)

@pytest.mark.parametrize("again", [0, 1])
def test_inconclusive_by_a_shared_fixture(shared, again):
    scatter(0)

def test_inconclusive_long_launch():
    count[(1,)](torch.zeros(1, dtype=torch.int32, device="npu"), 10**9)

def test_inconclusive_long_reference_that_catches_everything():
    try:
        steps = 0
        while steps < 10**12:
            steps += 1
    except BaseException:
        pass

def test_inconclusive_long_loop_that_ends_on_no_line():
    for step in range(10**12):
        if step >= 0:
            last = step

@pytest.mark.parametrize("device", ["cpu", "npu"])
def test_inconclusive_large_product(device):
    row = torch.ones(1, 4096, dtype=torch.float64, device=device)
    torch.bmm(row.expand(10**5, 1, 4096), row.expand(10**5, 4096, 4096))

@pytest.mark.parametrize("device", ["cpu", "npu"])
def test_inconclusive_large_tensor(device):
    torch.zeros(2**29, device=device)

def test_fail_endless_loop():
    flag = torch.zeros(1, device="npu")
    while flag.item() == 0:
        pass

def test_fail_endless_kernel():
    miss[(1,)](torch.zeros(1, dtype=torch.int32, device="npu"), 3)

def test_fail_waiting():
    threading.Event().wait()

def test_pass_with_a_huge_lazy_tensor():
    out = torch.empty(2**31, device="npu")
    put[(1,)](out, torch.tensor([2**31 - 1], device="npu"))
    assert out[-1].item() == 0

def test_inconclusive_uninterruptible():
    stall()

def test_never_reached():
    pass
"""
AT_IMPORT = """
from kernels import *
quietly(unsupported)

def test_inconclusive_since_its_data_may_be_missing():
    assert False
"""


@pytest.mark.slow
@pytest.mark.ascend_front_end
def test_no_gap_fails_or_passes_a_test(tmp_path):
    files = {"test_at_import.py": AT_IMPORT, "test_gaps.py": GAPS}
    done = run_pytest(tmp_path, files, "--npu-sim-seconds=1", "--npu-sim-memory=0.25")
    assert (wrong_outcomes(done), len(done.tests)) == ({}, 27), done.stdout
    assert sorted(finding.kind for finding in done.check.findings) == ["endless-loop", "hang", "hang", "race"]
    reasons = {
        "long_launch": "still running after 1 s (--npu-sim-seconds), in a launch",
        "large_product[npu]": "a matrix product would take",
        "large_tensor[npu]": "asked for more memory",
        "uninterruptible": "could not be interrupted",
    }
    for name, reason in reasons.items():
        assert reason in done.tests[f"test_inconclusive_{name}"].reason
    assert "the later tests did not run" in done.results.incomplete
    assert "incomplete: test_gaps.py::test_inconclusive_uninterruptible" in done.stdout


@pytest.mark.parametrize(("source", "is_gap"), [("{}['key']", True), ("raise ValueError('bad input')", False)])
def test_an_accident_inside_the_simulator_is_a_gap(source, is_gap):
    with pytest.raises((KeyError, ValueError)) as caught:
        exec(compile(source, "/ascend_sim/_triton/executor/launch.py", "exec"))
    assert (gap_behind(caught.value) is not None) == is_gap


@pytest.mark.parametrize(("profile", "seconds"), [("quick", 10), ("ci", float("inf"))])
def test_the_profile_gives_the_compiler_its_time(profile, seconds):
    options = argparse.Namespace(npu_sim_soc="Ascend910B4", conformance_profile=profile)
    assert _simulation_options(options).compile_seconds == seconds


def test_only_some_errors_are_gaps():
    assert gap_behind(RuntimeError("shapes differ")) is None
    assert gap_behind(ModuleNotFoundError("no einops", name="einops")) is None
    assert gap_behind(RuntimeError(Unsupported("no such thing"))) == "no such thing"


@pytest.mark.parametrize(
    ("pattern", "is_covered"),
    [
        ("tests", True),
        ("./tests/", True),
        ("tests/test_a.py", True),
        ("tests/test_a.py::test_sum", True),
        ("tests/test_a.py::test_sum[fp16-7]", True),
        ("*test_sum[fp16-*]", True),
        ("test", False),
        ("tests/test_a.py::test_s", False),
        ("*test_sum[fp32-*]", False),
    ],
)
def test_the_tests_of_an_entry(pattern, is_covered):
    assert EntryForTests([pattern], None).covers("tests/test_a.py::test_sum[fp16-7]") == is_covered


@pytest.mark.parametrize("read", [read_known, read_known_for_tests])
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", "needs `operator` and `implementation`, or else `test`"),
        ('test = "a"\nwhere = "N=1"', "known.toml:5: an entry with `test` cannot have `where`"),
        ('test = ["a", " "]', "may not be empty"),
    ],
)
def test_a_bad_entry_for_tests_is_refused(tmp_path, read, keys, message):
    (tmp_path / "known.toml").write_text(f'[[known]]\nkind = "race"\nreason = "r"\n{keys}')
    with pytest.raises(UsageError, match=message):
        read(tmp_path / "known.toml")
