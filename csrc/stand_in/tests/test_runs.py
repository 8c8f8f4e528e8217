from pathlib import Path

import pytest

RUN = "-m", "ascend_conformance", "run", "--target", "npu"
BOTH = "mhc_pre", "--impl", "ascend_kernels.npu:mhc_pre", "--impl", "ascend_kernels.npu:aclnn_mhc_pre"
SMALL = "--only", "T=1..130 D=1..256", "--cases", "50"
FEW = "--only", "strides=contiguous T=1..9 D=1..128", "--cases", "5"


def test_the_vendors_wrapper_and_our_binding_pass(python, tmp_path):
    done = python(*RUN, "mhc_pre", "mhc_pre_backward", *SMALL, "--strict", ASCEND_RT_VISIBLE_DEVICES="4, 6")
    ran = {name: check for name, check in done.checks.items() if check["verdict"] == "pass"}
    assert (done.returncode, set(ran)) == (
        0,
        {"mhc_pre", "mhc_pre_backward", "aclnn_mhc_pre", "aclnn_mhc_pre_backward"},
    )
    assert done.checks["ascend_kernels:mhc_pre"]["verdict"] == "not_run"
    assert "not installed" in done.checks["ascend_kernels.ascendc:mhc_pre"]["reason"]
    for check in ran.values():
        assert "stand-in" in check["device"]
        assert check["versions"].items() >= {"CANN": "9.0.0", "torch-npu": "2.13.0"}.items()
    for name in ("index.html", "junit.xml"):
        assert (tmp_path / "conformance-report" / name).read_text().count("stand-in for") >= 4
    assert {path.name for path in tmp_path.glob("card*")} == {"card4", "card6"}


@pytest.mark.parametrize(
    ("fault", "verdict", "kind", "said"),
    [
        ("wrong_value", "fail", "wrong-value", "h_in"),
        ("status", "fail", "exception", "an injected tiling error"),
        ("crash", "fail", "crash", "SIGSEGV"),
        ("hang", "fail", "hang", "did not return"),
        ("device_error", "fail", "exception", "an injected device error"),
        ("broken_card", "inconclusive", None, "fails to copy one number"),
        ("old_cann", "not_run", None, "needs CANN 9.0 or later, and this is 8.5.0"),
        ("no_device", "not_run", None, "no usable npu device"),
    ],
)
def test_an_injected_fault_gives_its_verdict(python, fault, verdict, kind, said):
    chosen = (*BOTH[:1], *BOTH[3:], "-x") if kind else BOTH
    done = python(*RUN, *chosen, *FEW, "--timeout", "1", STAND_IN_FAULT=fault)
    assert (done.returncode, {check["verdict"] for check in done.checks.values()}) == (1 if kind else 2, {verdict})
    for check in done.checks.values():
        assert [finding["kind"] for finding in check["findings"]] == [kind] * bool(kind)
        assert said in (check["findings"][0]["message"] if kind else check["reason"])


def test_the_example_operator_passes(python):
    example = Path(__file__).parents[3] / "examples/npu_runner/custom_operator.py"
    assert python(*RUN, "mhc_pre", "--impl", f"{example}:mhc_pre", *FEW).returncode == 0


def test_the_vendors_wrapper_reaches_our_ascend_c_kernel(python):
    """The queue is off, since its thread cannot call into Python while the main thread waits for it."""
    implementation = f"{Path(__file__).with_name('through_our_kernel.py')}:mhc_pre_backward"
    done = python(*RUN, "mhc_pre_backward", "--impl", implementation, *SMALL, "--strict", TASK_QUEUE_ENABLE=0)
    (check,) = done.checks.values()
    assert (done.returncode, check["verdict"], check["findings"]) == (0, "pass", [])
    assert "stand-in" in check["device"]


def test_more_workers_than_cards_are_refused(python):
    done = python(*RUN, "-j", "3", ASCEND_RT_VISIBLE_DEVICES="0,1")
    assert done.returncode == 2
    assert "a card for each worker" in done.stderr


@pytest.mark.parametrize(
    ("variables", "code", "said"),
    [
        ({}, 0, "--target npu: a stand-in for Ascend950"),
        ({"STAND_IN_FAULT": "no_device"}, 2, "the NPU cannot be used"),
        (dict.fromkeys(["ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "LD_LIBRARY_PATH"], ""), 2, "installed without CANN"),
    ],
)
def test_doctor(python, variables, code, said):
    done = python("-m", "ascend_conformance", "doctor", **variables)
    assert done.returncode == code
    assert said in done.stdout


@pytest.mark.parametrize("queue", [1, 2])
def test_the_binding_runs_after_the_work_in_torch_npus_queue(python, queue):
    arguments = "-m", "pytest", "-p", "no:cacheprovider", Path(__file__).with_name("on_the_stand_in.py"), "-k", "queued"
    assert python(*arguments, TASK_QUEUE_ENABLE=queue).returncode == 0


def test_calls_in_one_process(python):
    arguments = "-m", "pytest", "-p", "no:cacheprovider", Path(__file__).with_name("on_the_stand_in.py")
    assert python(*arguments, TASK_QUEUE_ENABLE=0).returncode == 0
