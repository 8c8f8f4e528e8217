"""One failed launch stops torch_npu's task queue for good. That must not turn into findings on other cases."""

import shutil
from pathlib import Path

import pytest

IMPLEMENTATIONS = Path(__file__).with_name("through_the_queue.py")
FEW = "--only", "strides=contiguous dtype=float16 T=1..5 n=4 D=16", "--cases", "8"


@pytest.fixture
def check(python, tmp_path):
    def run(name, *options, **variables):
        # Failures that an earlier run kept would be tried first.
        shutil.rmtree(tmp_path / "conformance-report", ignore_errors=True)
        command = "-m", "ascend_conformance", "run", "mhc_pre", "--target", "npu"
        done = python(*command, "--impl", f"{IMPLEMENTATIONS}:{name}", *FEW, *options, **variables)
        (result,) = done.checks.values()
        return result

    return run


def essence(check):
    facts = "kind", "location", "occurrences", "case"
    return check["cases"], [[found[fact] for fact in facts] for found in check["findings"]]


def test_a_failed_launch_gives_the_same_findings_with_the_queue_on(check):
    off = check("fails_on_some_inputs", TASK_QUEUE_ENABLE=0)
    on = check("fails_on_some_inputs")
    assert (off["versions"]["task queue"], on["versions"]["task queue"]) == ("off", "level 1")
    assert essence(on) == essence(off)
    (finding,) = on["findings"]
    assert (finding["kind"], finding["case"]["axes"]["T"]) == ("exception", 2)
    assert finding["occurrences"] < on["cases"]


def test_a_launch_that_fails_only_in_the_queue_is_found_and_spoils_no_other_case(check):
    (finding,) = check("fails_only_in_the_queue")["findings"]
    assert finding["kind"] == "exception"
    assert finding["message"].endswith("an injected error in the launch")
    assert "ASCEND_LAUNCH_BLOCKING" not in finding["message"]


def test_a_late_refusal_counts(check):
    result = check("fails_only_on_invalid_inputs", TASK_QUEUE_ENABLE=2)
    assert (result["verdict"], result["findings"], result["versions"]["task queue"]) == ("pass", [], "level 2")


def test_a_binding_that_misses_the_queue_fails(check):
    assert {finding["kind"] for finding in check("misses_the_queue", "-x")["findings"]} == {"wrong-value"}
