"""The host code of our Ascend C operators, called directly. The Python functions never let it infer or refuse."""

import functools

import pytest
import torch

import ascend_sim
from ascend_kernels._mhc_shapes import GRADIENTS, RESULTS, forms
from ascend_kernels.ascendc._project import sources
from ascend_sim import ascendc
from ascend_sim._ascendc.compiling.compiler import MISSING_COMPILER, find_compiler

pytestmark = [pytest.mark.slow, pytest.mark.skipif(find_compiler() is None, reason=MISSING_COMPILER)]


@functools.cache
def operator(name):
    return ascendc.load_operator(sources(), name=f"Conformance{name}")


@pytest.fixture(autouse=True)
def _simulated():
    with ascend_sim.simulate():
        yield


def zeros(shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype, device="npu")


def halves(*shape):
    return zeros(shape, torch.float16)


def valid_call(name):
    """Gives the arguments of a small call, and the shapes of its results."""
    if name.startswith("Mhc"):
        x = halves(2, 5, 3, 7)
        known = forms(x)
        saved = "grad_h_in", "grad_h_post", "grad_h_res", "inv_rms", "h_mix", "h_pre", "h_post"
        inputs, results = (("bias",), RESULTS) if name == "MhcPre" else (saved, GRADIENTS)
        others = {each: zeros(*known[each]) for each in ("phi", "alpha", *inputs)}
        return {"x": x, **others}, [tuple(known[each].shape) for each in results]
    return {
        "SoftmaxLse": ({"x": halves(2, 3, 5)}, [(2, 3, 5), (2, 3, 1)]),
        "MergeAttention": ({"outs": halves(2, 3, 4, 5), "lses": zeros([2, 3, 4])}, [(3, 4, 5), (3, 4)]),
        "Attention": (
            {"q": halves(1, 4, 3, 8), "k": halves(1, 2, 5, 8), "v": halves(1, 2, 5, 6)}
            | {"scale": 1.0, "first_diagonal": -(2**63), "last_diagonal": 2**63 - 1},
            [(1, 4, 3, 6), (1, 4, 3)],
        ),
        "Gather": (
            {"table": zeros([5, 3, 2], torch.int8), "indices": zeros([4], torch.int64)}
            | {"row_stride": 6, "column_stride": 2, "default_bits": 0},
            [(4, 3, 2)],
        ),
        "ReverseByLength": (
            {"values": zeros([2, 5, 3, 2], torch.int8), "lengths": zeros([2], torch.int64)}
            | {"sequence_stride": 30, "step_stride": 6, "column_stride": 2},
            [(2, 5, 3, 2)],
        ),
    }[name]


@pytest.mark.parametrize(
    "name", ["SoftmaxLse", "MergeAttention", "Attention", "Gather", "ReverseByLength", "MhcPre", "MhcPreBackward"]
)
def test_it_infers_the_shapes_of_its_results(name):
    arguments, shapes = valid_call(name)
    results = operator(name)(**arguments)
    assert [result.shape for result in (results if isinstance(results, tuple) else [results])] == shapes


@pytest.mark.parametrize(
    ("name", "tensor", "shape", "said"),
    [
        ("SoftmaxLse", "x", [], "at least one axis"),
        ("SoftmaxLse", "lse", [5], "out and lse must fit x"),
        ("MergeAttention", "lses", [2, 3, 3], "must fit outs"),
        ("Attention", "q", [1, 3, 3, 8], "a multiple of those of k"),
        ("Attention", "k", [1, 2, 5, 7], "one head size"),
        ("Attention", "v", [1, 2, 4, 6], "may differ only in their head size"),
        ("Attention", "v", [1, 2, 5, 513], "at most 512"),
        ("Gather", "table", [5, 3, 3], "E = 1, 2, 4 or 8"),
        ("ReverseByLength", "lengths", [1], "must fit values"),
        ("MhcPre", "x", [2, 9, 7], "n up to 8"),
        ("MhcPre", "gamma", [3, 6], "must fit x"),
        ("MhcPreBackward", "h_mix", [2, 5, 14], "must fit x"),
    ],
)
def test_it_refuses_a_shape_that_the_kernel_cannot_take(name, tensor, shape, said):
    arguments, _ = valid_call(name)
    dtype = arguments[tensor].dtype if tensor in arguments else torch.float32
    with pytest.raises(ascendc.Refused, match=said):
        operator(name)(**arguments | {tensor: zeros(shape, dtype)})
