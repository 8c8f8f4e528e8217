import pytest
import torch
import triton
import triton.language as tl

import ascend_sim


@triton.jit
def increment(x, count, BLOCK: tl.constexpr, MASKED: tl.constexpr = True, STEP: tl.constexpr = 1):
    tl.static_assert(BLOCK > 2)
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = lanes < count if MASKED else lanes >= 0
    tl.store(x + lanes, tl.load(x + lanes, live) + STEP, live)


def launch(*configs):
    tuned = triton.autotune([triton.Config(config) for config in configs], key=["count"])(increment)
    tuned[lambda meta: (triton.cdiv(12, meta["BLOCK"]),)](x := torch.zeros(12), 12)
    return x.unique().tolist()


def test_trials_leave_no_trace(simulation):
    assert launch({"BLOCK": 4}, {"BLOCK": 8}) == [1]
    assert (simulation.launches, simulation.findings) == (3, [])


def test_a_fault_in_any_config_is_found(simulation, fault):
    assert "'BLOCK': 8" in fault("out-of-bounds", launch, *({"BLOCK": n, "MASKED": False} for n in (4, 8))).message


def test_configs_that_disagree(simulation):
    with pytest.warns(ascend_sim.KernelWarning, match="autotune-mismatch"):
        launch({"BLOCK": 4}, {"BLOCK": 4, "STEP": 2})


@pytest.mark.parametrize("unusable", [2, pytest.param(2**17, marks=pytest.mark.ascend_compiler)])
def test_a_config_that_a_device_would_skip_is_no_fault(simulation, unusable):
    assert launch({"BLOCK": unusable}, {"BLOCK": 4}) == [1]


def test_heuristics_and_ascend_launch_options(simulation):
    kernel = triton.heuristics({"BLOCK": lambda given: triton.next_power_of_2(given["count"])})(increment)
    kernel[(1,)](x := torch.zeros(12), 12, multibuffer=False, force_simt_only=False)
    assert x.unique().tolist() == [1]
