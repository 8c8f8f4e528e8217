import errno
import itertools
import signal
import statistics
import subprocess
import sys

import click
import psutil
import pytest

from ascend_conformance._cli.fuzzing import share_time
from ascend_conformance._cli.values import duration
from ascend_conformance._engine.events import CheckProgressed
from ascend_conformance._generation.sampling import generate, steer
from ascend_conformance._generation.space import Space
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._operators import OPERATORS
from ascend_conformance._output import recorder
from ascend_reports import Check, Finding, read_results

FAULTY = "softmax_lse", "--impl", "daily.py:past_a_tile_or_in_float16"


def test_steering_finds_higher_scores_than_drawing():
    space, steered = Space.of(OPERATORS["reverse_by_length"]), []

    def score(case):
        return sum(value == "permuted" for value in case.axes.values()) + min(case.axes["B"], 40) / 40

    steer(space, "0", 1 << 20, lambda case: {"score": steered.append(score(case)) or steered[-1]})
    drawn = map(score, itertools.islice(generate(space, 0, 1 << 20), len(steered)))
    assert statistics.mean(steered) > 1.3 * statistics.mean(drawn)


@pytest.mark.sweep
def test_it_goes_on_after_findings_and_lists_each_once(command, daily, tmp_path):
    done = command("fuzz", *FAULTY, "--impl", "daily.py:right", "--cases", 120, "--seed", 1, "--tx", "3*popen")
    assert (done.returncode, [check["verdict"] for check in done.checks]) == (1, ["fail", "pass"])
    assert [check["cases"] for check in done.checks] == [120, 120]
    findings = done.checks[0]["findings"]
    assert sorted(finding["trigger"] for finding in findings) == [[], ["dtype=float16"]]
    assert len(list(tmp_path.glob("conformance-report/cases/*.json"))) == 2


def test_a_slice_ends_when_its_time_is_up(check):
    result = check("softmax_lse", "daily.py:right", seconds=0.001, cases=10**12)
    assert result.cases + result.trivial_cases < 9
    assert any("edge cases, for lack of time" in reason for reason in result.not_checked)


def test_kept_failures_are_tried_first_and_leave_the_other_cases_alone(check):
    kept = [Space.of(OPERATORS["softmax_lse"]).closest_valid_case({"N": size}) for size in (777, 5000)]
    plain = check("softmax_lse", "daily.py:at_one_size")
    result = check("softmax_lse", "daily.py:at_one_size", kept=kept)
    assert (plain.verdict, result.verdict, result.kept_cases) == ("pass", "fail", 1)
    assert result.reached == plain.reached
    assert result.dtypes["float32"].failing == 1


@pytest.mark.parametrize(("ending", "workers"), [(signal.SIGINT, 1), (signal.SIGTERM, 2), (signal.SIGKILL, 2)])
@pytest.mark.sweep(sample="^2-")
def test_findings_outlast_the_run_and_no_child_does(start, invoke, wait_for, daily, tmp_path, ending, workers):
    process, out = start("fuzz", *FAULTY, "--time", "1h", "-j", workers), tmp_path / "conformance-report"
    wait_for(lambda: any(out.glob("cases/*.json")))
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(ending)
    assert process.wait(60) == (-ending if ending == signal.SIGKILL else 1)
    wait_for(lambda: all(child.status() == "zombie" for child in psutil.wait_procs(children, 0.1)[1]))
    (out / "index.html").unlink()
    assert invoke("report").exit_code == 1
    assert "wrong-value" in (out / "index.html").read_text()
    assert read_results(out / "results.json").incomplete


# The signal comes during a collection, where Python drops the KeyboardInterrupt.
INTERRUPTED_IN_THE_COLLECTOR = """
import gc, os, signal
from ascend_conformance._cli import main

def interrupt(phase, details):
    if os.path.exists("conformance-report/results.json"):
        gc.callbacks.remove(interrupt)
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
gc.callbacks.append(interrupt)
main()
"""


def test_ctrl_c_ends_a_run_even_if_python_drops_it(daily, tmp_path):
    line = [sys.executable, "-c", INTERRUPTED_IN_THE_COLLECTOR, "fuzz", "softmax_lse", "--impl", "daily.py:right"]
    done = subprocess.run([*line, "--time", "1h", "-j1"], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert "Exception ignored" in done.stderr
    assert done.returncode == 2
    assert "interrupted" in read_results(tmp_path / "conformance-report/results.json").incomplete


def test_a_full_disk_loses_no_finding(tmp_path, monkeypatch):
    """The disk here is full for as long as the reserve is on it."""
    write, case = recorder.write_reports, {"format": 1, "operator": "gather", "axes": {}}

    def write_unless_full(results, folder):
        if results.checks[0].findings and (folder / ".reserve").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        write(results, folder)

    monkeypatch.setattr(recorder, "write_reports", write_unless_full)
    record = recorder.Recorder(tmp_path, {}, keeps_a_reserve=True)
    record.begin_round([Job("gather", "a:f")], Settings())
    finding = Finding(kind="race", severity="error", message="m", case=case)
    record.record(
        0,
        CheckProgressed(
            Check(operator="gather", implementation="a:f", target="sim", verdict="fail", findings=[finding])
        ),
    )
    assert "No space left" in record.write_error
    assert read_results(tmp_path / "results.json").checks[0].findings == [finding]


@pytest.mark.parametrize(("jobs", "workers", "seconds"), [(14, 2, 1200), (1, 16, 30), (3, 2, 28800), (14, 16, 60)])
def test_time_is_shared_without_idle_workers(jobs, workers, seconds):
    copies, length = share_time(jobs, workers, seconds)
    assert length <= 120
    assert -(-jobs * copies // workers) * length <= seconds
    assert jobs * copies % workers == 0 or seconds < 100


def test_times():
    assert [duration(None, None, text) for text in ("8h", "1H 30min", "90", "1.5m")] == [28800, 5400, 90, 90]
    for text in ("0s", "soon", "-1m", "31d", "nan", "5 parsecs"):
        with pytest.raises(click.BadParameter):
            duration(None, None, text)


def test_a_finding_stands_when_a_later_case_cannot_run(check):
    result = check("softmax_lse", "daily.py:unavailable_in_float16", ["N=1..1000", "M=1..9"], cases=300)
    assert result.verdict == "fail"
    assert "no such library" in " ".join(result.not_checked)
