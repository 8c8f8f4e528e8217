"""The answers for torch_npu's norms, layers, quantisation and sampling, against values worked out by hand."""

import math
import subprocess
import sys

import pytest
import torch

import ascend_sim
from ascend_conformance._torch_npu_cpu.install import answer_from_references


@pytest.fixture
def simulation():
    with ascend_sim.simulate() as simulation:
        answer_from_references()
        yield simulation


@pytest.fixture(params=["torch_npu", "torch.ops.npu"])
def vendor(request, simulation):
    return sys.modules["torch_npu"] if request.param == "torch_npu" else torch.ops.npu


def npu(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device="npu")


def assert_is(result, values, dtype=torch.float32):
    assert result.device.type == "npu"
    torch.testing.assert_close(result.cpu(), torch.tensor(values, dtype=dtype))


def test_rms_norm(vendor):
    out, inverse_root = vendor.npu_rms_norm(npu([[1, 7]], torch.half), npu([3, 6], torch.half), epsilon=11)
    assert_is(out, [[0.5, 7]], torch.half)
    assert_is(inverse_root, [[1 / 6]])


def test_rms_norm_over_two_axes(vendor):
    out, inverse_root = vendor.npu_rms_norm(npu([[[4, 0], [0, 0]]]), npu([[1, 1], [1, 1]]), 0)
    assert_is(out, [[[2, 0], [0, 0]]])
    assert_is(inverse_root, [[[0.5]]])


def test_gemma_rms_norm(vendor):
    assert_is(vendor.npu_gemma_rms_norm(npu([[1, 7]]), npu([2, 5]), 11)[0], [[0.5, 7]])


def test_add_rms_norm(vendor):
    out, inverse_root, total = vendor.npu_add_rms_norm(npu([[2, 3]]), npu([[-1, 4]]), npu([3, 6]), 11)
    assert_is(out, [[0.5, 7]])
    assert_is(inverse_root, [[1 / 6]])
    assert_is(total, [[1, 7]])


def test_swiglu(vendor):
    gate = math.log(3)
    assert_is(vendor.npu_swiglu(npu([[gate, 0, 4, 5]])), [[3 * gate, 0]])
    assert_is(vendor.npu_swiglu(npu([[gate], [4]]), dim=0), [[3 * gate]])


@pytest.mark.parametrize(("mode", "wanted"), [("half", [-29, -38, 13, 24]), ("interleave", [-19, 12, -37, 34])])
def test_rotary_mul(vendor, mode, wanted):
    x = npu([[[[1, 2, 3, 4]]]])
    assert_is(vendor.npu_rotary_mul(x, torch.ones_like(x), torch.full_like(x, 10), mode), [[[wanted]]])


def test_conv2d(vendor):
    out = vendor.npu_conv2d(npu([[[[1, 2, 3, 4]]]]), npu([[[[1, 10]]]]), npu([100]), [1, 2], [0, 1], [1, 1], 1)
    assert_is(out, [[[[110, 132, 104]]]])


def test_dynamic_quant(vendor):
    x = npu([[-254, 3.25, 100], [1, 0.25, 0]], torch.half)
    rows, scales = vendor.npu_dynamic_quant(x)
    assert_is(rows, [[-127, 2, 50], [127, 32, 0]], torch.int8)
    assert_is(scales, [2, 1 / 127])
    rows, _ = vendor.npu_dynamic_quant(x[:1], smooth_scales=npu([0.5, 4, 1], torch.half))
    assert_is(rows, [[-127, 13, 100]], torch.int8)


@pytest.mark.parametrize(
    ("bias_dtype", "wanted"), [(torch.int32, [[202, 12], [4, 16]]), (torch.float32, [[201, 6], [1, 2]])]
)
def test_quant_matmul(vendor, bias_dtype, wanted):
    out = vendor.npu_quant_matmul(
        npu([[100, 1], [0, 0]], torch.int8),
        npu([[1, 0], [0, 1]], torch.int8),
        npu([1, 2]),
        pertoken_scale=npu([2, 4]),
        bias=npu([1, 2], bias_dtype),
        output_dtype=torch.half,
    )
    assert_is(out, wanted, torch.half)


def test_top_k_top_p(vendor):
    logits = npu([[0.1, 0.4, 0.2, 0.3]]).log()
    kept = [
        vendor.npu_top_k_top_p(logits, k=npu([3], torch.int32)),
        vendor.npu_top_k_top_p(logits, p=npu([0.65])),
        vendor.npu_top_k_top_p(logits, npu([0.55]), npu([2], torch.int32)),
        vendor.npu_top_k_top_p(logits, p=npu([0])),
    ]
    assert_is(torch.cat(kept).exp(), [[0, 0.4, 0.2, 0.3], [0, 0.4, 0, 0.3], [0, 0.4, 0, 0], [0, 0.4, 0, 0]])


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda ops, x: ops.npu_rms_norm(x, x[0].float()), "mix torch.float16 and torch.float32"),
        (lambda ops, x: ops.npu_rms_norm(x, x[0, :1]), "gamma"),
        (lambda ops, x: ops.npu_rms_norm(x, x[0], bias=x), "unexpected keyword argument 'bias'"),
        (lambda ops, x: ops.npu_rotary_mul(x, x, x, rotate=x), "rotate"),
        (lambda ops, x: ops.npu_dynamic_quant(x, quant_mode="perchannel"), "quant_mode"),
        (lambda ops, x: ops.npu_dynamic_quant(x, dst_type=torch.quint4x2), "quint4x2"),
        (lambda ops, x: ops.npu_dynamic_quant(0 * x), "all zeros"),
        (lambda ops, x: ops.npu_quant_matmul(x.char(), x.char(), x[0].float()), "an output of torch.int8"),
        (lambda ops, x: ops.npu_quant_matmul(x.char(), x.char(), x[0].float(), offset=x), "offset"),
        (lambda ops, x: ops.npu_top_k_top_p(x, k=npu([3, 3], torch.int32)), "a k outside"),
    ],
)
def test_what_is_not_modelled_is_a_recorded_gap(simulation, call, named):
    with pytest.raises(ascend_sim.Unsupported, match=named):
        call(torch.ops.npu, npu([[1, 2], [3, 4]], torch.half))
    assert len(simulation.capture.unsupported) == 1


def test_an_answer_has_a_gradient(vendor):
    x = npu([[0, 4]]).requires_grad_()
    vendor.npu_swiglu(x).sum().backward()
    assert_is(x.grad, [[2, 0]])


def test_a_projects_kernels_do_not_compute_the_answer(vendor):
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("silu", torch.ones_like, "PrivateUse1")
        assert_is(torch.nn.functional.silu(npu([0])), [1])
        assert_is(vendor.npu_swiglu(npu([[0, 4]])), [[0]])


@pytest.mark.slow
def test_a_subprocess_has_the_answers(simulation):
    code = "import ascend_references, torch, torch_npu; print(torch_npu.npu_swiglu(torch.zeros(2).npu()).item())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0.0"
