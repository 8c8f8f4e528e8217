"""A simulation sees each error of a launch, wherever the launch was made and whoever caught the error."""

import contextlib
import inspect
import multiprocessing
import os
import threading

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim


@triton.jit
def clear(out, COUNT: tl.constexpr):
    tl.store(out + tl.arange(0, COUNT), 0.0)


@triton.jit
def assembly(out):
    tl.store(out, tl.inline_asm_elementwise("nop", "=r,r", [tl.load(out)], tl.float32, True, 1))


TWO_CONFIGS = [triton.Config({"COUNT": 4}), triton.Config({"COUNT": 4})]
BAD_LAUNCHES = {
    "TypeError": lambda out: clear[(1,)](out),
    "ZeroDivisionError": lambda out: clear[lambda meta: (1 // 0,)](out, 4),
    "RuntimeError": lambda out: clear(out, 4),
    "KeyError": lambda out: triton.heuristics({"COUNT": lambda given: given["size"]})(clear)[(1,)](out),
    "KeyError: 'o'": lambda out: triton.autotune(TWO_CONFIGS, [], reset_to_zero=["o"])(clear)[(1,)](out),
}


@pytest.mark.parametrize("error", BAD_LAUNCHES)
def test_an_exception_that_leaves_a_launch_is_recorded_once(values_only, error):
    launch = BAD_LAUNCHES[error]
    with contextlib.suppress(Exception):
        launch(torch.ones(4))
    (finding,) = values_only.capture.launch_errors
    assert finding.kind == "swallowed-error"
    assert finding.location == (__file__, inspect.getsourcelines(launch)[1])
    assert error in finding.message
    assert values_only.findings == []


def launch_one_of_each():
    clear[(1,)](torch.ones(4), 4)
    with contextlib.suppress(ascend_sim.KernelFault):
        clear[(1,)](torch.ones(4), 8)
    with contextlib.suppress(ascend_sim.Unsupported):
        assembly[(1,)](torch.ones(1))
    with contextlib.suppress(TypeError):
        clear[(1,)]()


def in_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def in_a_fork(work):
    child = os.fork()
    if child == 0:
        try:
            work()
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def in_a_process(work):
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()


def in_a_nested_simulation(work):
    with ascend_sim.simulate(compile_seconds=0):
        work()


def in_all_at_once(work):
    in_a_nested_simulation(lambda: in_a_fork(lambda: in_a_nested_simulation(lambda: in_a_fork(work))))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("place", [in_a_thread, in_a_fork, in_a_process, in_a_nested_simulation, in_all_at_once])
def test_launches_made_elsewhere_are_seen(values_only, line_of, place):
    place(launch_one_of_each)
    store = line_of(clear, "tl.store")
    assert [(finding.kind, finding.location) for finding in values_only.findings] == [("out-of-bounds", store)]
    assert len(values_only.capture.unsupported) == 1
    assert len(values_only.capture.launch_errors) == 1
    assert values_only.launches >= 2
    assert store in values_only.coverage.lines_run()


@pytest.mark.parametrize("value", ["false", "", "0"])
def test_only_a_true_switch_lifts_the_grid_limit(values_only, fault, monkeypatch, value):
    monkeypatch.setenv("TRITON_ALL_BLOCKS_PARALLEL", value)
    fault("grid-limit", clear[(2**16,)], torch.ones(4), 4)
