"""`assert_conforms` on Triton kernels, inside and outside a simulation."""

import contextlib
import sys

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim
from ascend_conformance import assert_conforms, operator
from ascend_conformance._errors import CannotJudge


@operator({"x": "N"})
def copied(x):
    return x.clone()


@triton.jit
def _copy(source, target, size):
    index = tl.arange(0, 16)
    tl.store(target + index, tl.load(source + index, index < size), index < size)


def copy(x, extra=0, grid=(1,)):
    result = torch.empty(len(x), device=x.device)
    _copy[grid](x, result, len(x) + extra)
    return result


def with_a_fallback(**faults):
    def implementation(x):
        try:
            return copy(x, **faults)
        except Exception:
            return x.clone()

    return implementation


def copies_unwritten_memory(x):
    return copy(torch.empty_like(x))


def needs_a_missing_operator(x):
    return sys.modules["torch_npu"].npu_not_simulated(x)


def hides_a_missing_operator(x):
    with contextlib.suppress(ascend_sim.Unsupported):
        needs_a_missing_operator(x)
    return x.clone()


INPUTS = {"x": torch.arange(1.0, 8)}


@pytest.fixture(params=[contextlib.nullcontext, ascend_sim.simulate], ids=["alone", "in a simulation"])
def _surroundings(request):
    with request.param():
        yield


@pytest.mark.usefixtures("_surroundings")
@pytest.mark.parametrize(
    ("implementation", "message"),
    [
        (lambda x: copy(x, extra=1), r"out-of-bounds: .*\n.*tl\.load\(source"),
        (lambda x: copy(x, extra=-1), r"unwritten-result: out\[6\]"),
        (with_a_fallback(extra=1), "out-of-bounds"),
        (with_a_fallback(grid=("one",)), "swallowed-error"),
        (copies_unwritten_memory, "unwritten-result"),
    ],
)
def test_a_faulty_kernel_fails_and_the_right_one_then_passes(implementation, message):
    with pytest.raises(AssertionError, match=message):
        assert_conforms(copied, implementation, INPUTS)
    assert_conforms(copied, copy, INPUTS)


@pytest.mark.usefixtures("_surroundings")
def test_what_cannot_be_simulated_neither_passes_nor_fails():
    with pytest.raises(ascend_sim.Unsupported):
        assert_conforms(copied, needs_a_missing_operator, INPUTS)
    with pytest.raises(CannotJudge, match="npu_not_simulated"):
        assert_conforms(copied, hides_a_missing_operator, INPUTS)


def test_a_running_simulation_lends_its_chip_and_operators_and_counts_the_launch():
    def through_torch_npu(x):
        assert torch.npu.get_device_name() == "Ascend910B1"
        return sys.modules["torch_npu"].npu_copy(x)

    with ascend_sim.simulate("Ascend910B1") as simulation:
        sys.modules["torch_npu"].npu_copy = copy
        assert_conforms(copied, through_torch_npu, INPUTS)
    assert simulation.launches == 1
