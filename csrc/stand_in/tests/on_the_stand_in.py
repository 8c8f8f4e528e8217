"""Run by test_runs.py, in a process that has the stand-in on its library path."""

import ctypes
import gc

import pytest
import torch
import torch_npu

from ascend_conformance._running.placement import Placed
from ascend_kernels import _cann, aclnn, npu
from ascend_kernels._mhc_shapes import GRADIENTS, RESULTS, forms
from ascend_sim._device import allocator

ECHO = aclnn.Operator(
    "aclnnEcho",
    "float, const aclTensorList*, const aclIntArray *, aclScalar*, bool, double, int8_t tiny, const char*, "
    "int32_t, int64_t, aclTensor*, float, aclTensor* out",
)
BACKWARD = "phi alpha grad_h_in grad_h_post grad_h_res inv_rms h_mix h_pre h_post".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def _no_handle_leaks(request):
    live = ctypes.CDLL("libascendcl.so").aclStandInLiveHandles
    before = live()
    yield
    gc.collect()
    # torch_npu's own wrappers do not free their handles when a call fails.
    if "vendors_wrapper_fails" not in request.node.name:
        assert live() == before


def echo_arguments():
    members = [torch.ones(1).npu(), torch.arange(12.0).npu()[3:10:2]]
    return [
        1.5,
        members,
        [7, -8],
        2.25,
        True,
        -0.5,
        -3,
        "four",
        -70_000,
        2**40,
        None,
        6.0,
        torch.zeros(12, 2).npu()[:, 1],
    ]


def mhc_arguments(shape, names=("phi", "alpha", "bias")):
    x = torch.ones(shape, dtype=torch.bfloat16)
    return [x.npu(), *(torch.ones(form.shape, dtype=form.dtype).npu() for form in map(forms(x).get, names))]


def test_every_kind_of_argument_arrives():
    ECHO(*(arguments := echo_arguments()))
    assert arguments[-1].cpu().tolist() == [1.5, 9, -8, 2.25, 1, -0.5, -3, 4, -70_000, 2**40, 1, 6]


@pytest.mark.parametrize(
    ("place", "value", "named"), [(6, 200, "tiny"), (12, torch.ones(12), "out"), (7, 4, "argument 8")]
)
def test_a_bad_argument_is_named(place, value, named):
    arguments = echo_arguments()
    arguments[place] = value
    with pytest.raises(TypeError, match=named):
        ECHO(*arguments)


@pytest.mark.parametrize(("fault", "status"), [("status", 561002), ("launch_status", 361001)])
def test_a_status_becomes_an_error_with_the_runtimes_message(monkeypatch, fault, status):
    arguments = mhc_arguments((2, 4, 16))
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    with pytest.raises(aclnn.StatusError, match="an injected") as caught:
        npu.aclnn_mhc_pre(*arguments)
    assert caught.value.status == status


@pytest.mark.parametrize(("dtype", "number"), [(torch.bfloat16, 27), (torch.float32, 0), (29, 29), (-1, -1)])
def test_a_data_type_arrives(dtype, number):
    out = torch.ones(1).npu()
    aclnn.Operator("aclnnEchoType", "const aclDataType dtype, aclTensor* out")(dtype, out)
    assert out.cpu().item() == number


@pytest.mark.parametrize("dtype", [torch.qint8, "float16", None, 2**31])
def test_a_bad_data_type_is_named(dtype):
    with pytest.raises(TypeError, match="aclnnEchoType, wanted"):
        aclnn.Operator("aclnnEchoType", "aclDataType wanted, aclTensor* out")(dtype, torch.ones(1).npu())


@pytest.mark.parametrize("adapter", [npu.mhc_pre, npu.aclnn_mhc_pre], ids=["vendors_wrapper_fails", "binding"])
def test_no_kernel_means_unavailable_only_until_the_operator_has_run(monkeypatch, adapter):
    arguments = mhc_arguments((2, 4, 16))
    monkeypatch.setattr(_cann, "has_run", set())
    monkeypatch.setenv("STAND_IN_FAULT", "no_kernel")
    with pytest.raises(aclnn.Unavailable, match="561003"):
        adapter(*arguments)
    monkeypatch.delenv("STAND_IN_FAULT")
    adapter(*arguments)
    monkeypatch.setenv("STAND_IN_FAULT", "no_kernel")
    with pytest.raises(RuntimeError, match="561003") as caught:
        adapter(*arguments)
    assert not isinstance(caught.value, aclnn.Unavailable)


def test_a_symbol_that_the_vendors_wrapper_misses_is_unavailable():
    with pytest.raises(aclnn.Unavailable, match="aclnnAttentionUpdate"):
        _cann.vendor_function("npu_attention_update")([torch.ones(2).npu()], [torch.ones(2, 8).npu()], 1)


def test_a_large_buffer_is_poisoned_on_the_device():
    """The stand-in fills only int32, which an NPU's AI Cores can fill."""
    form = torch.empty(allocator.LAZY_FROM_BYTES // 2 + 1, dtype=torch.int16, device="meta")
    placed = Placed("out", form, "contiguous", role="buffer")
    placed.move_to("npu")
    assert allocator.is_poison(placed.tensor.cpu().view(torch.uint8).numpy()).all()


def test_a_workspace_that_cannot_be_allocated_frees_the_executor(monkeypatch):
    arguments = echo_arguments()
    monkeypatch.setattr(torch, "empty", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        ECHO(*arguments)


def test_queued_work_comes_first():
    """With its task queue on, torch_npu makes this long strided copy on another thread."""
    arguments, source = echo_arguments(), torch.arange(4e6).npu()[::2]
    arguments[1] = [torch.zeros(4_000_000).npu()[1::2].copy_(source)]
    ECHO(*arguments)
    assert arguments[-1].cpu()[1] == 4e6 - 2
    torch.npu.synchronize()


def test_a_missing_symbol_is_unavailable():
    with pytest.raises(aclnn.Unavailable, match="aclnnNoSuchThingGetWorkspaceSize"):
        aclnn.Operator("aclnnNoSuchThing", "bool")(True)


@pytest.mark.parametrize("shape", [(5, 4, 64), (2, 3, 6, 128)])
def test_the_shape_rule_agrees_with_the_vendors_wrappers(shape):
    results = torch_npu.npu_mhc_pre(*mhc_arguments(shape), out_flag=1)
    results += torch_npu.npu_mhc_pre_backward(*mhc_arguments(shape, BACKWARD))
    known = forms(mhc_arguments(shape)[0])
    assert [known[name] for name in RESULTS + GRADIENTS] == [(x.shape, x.dtype) for x in results]


def meta(*shape, dtype=torch.float16):
    return torch.empty(shape, dtype=dtype, device="meta")


OPTIONS = [{}, {"causal": True}, {"causal": True, "align": "top_left"}, {"window": (2, 1)}]


@pytest.mark.parametrize("options", [*OPTIONS, {"mask": meta(1, 9, dtype=torch.bool)}])
@pytest.mark.parametrize("layout", ["BNSD", "BSND", "BSH", "SBH"])
@pytest.mark.parametrize("queries", [1, 5])
def test_the_schemas_and_meta_kernels_take_the_padded_adapters(options, layout, queries):
    def tensor(heads, tokens):
        return meta(*({"B": 2, "N": heads, "S": tokens, "D": 32, "H": heads * 32}[axis] for axis in layout))

    q, k, options = tensor(4, queries), tensor(2, 9), options | {"layout": layout, "heads": 4}
    for adapter in (npu.fusion_attention, npu.infer_attention)[: 1 if layout == "SBH" else 2]:
        out, lse = adapter(q, k, k, **options)
        assert (out.shape, lse.shape, lse.dtype) == (q.shape, (2, 4, queries), torch.float32)
    assert [x.shape for x in npu.fusion_attention_backward(q, q, k, k, out, lse, **options)] == [
        q.shape,
        k.shape,
        k.shape,
    ]


@pytest.mark.parametrize("options", OPTIONS)
def test_they_take_the_packed_adapters(options):
    q, k, ends = meta(5, 4, 32), meta(9, 2, 32), torch.tensor([[0, 2, 5], [0, 4, 9]])
    assert [x.shape for x in npu.fusion_varlen_attention(q, k, k, *ends, **options)] == [q.shape, (5, 4)]
    q, k, lse = meta(2, 4, 5, 32), meta(2, 2, 9, 32), meta(2, 4, 5, dtype=torch.float32)
    assert [x.shape for x in npu.fusion_packed_attention_backward(q, q, k, k, q, lse, **options)] == [
        q.shape,
        k.shape,
        k.shape,
    ]


@pytest.mark.parametrize(("tokens", "ends"), [(2, None), (5, torch.tensor([0, 2, 5]))])
def test_they_take_the_paged_adapter(tokens, ends):
    q, cache, table = meta(tokens, 4, 128), meta(6, 128, 2, 128), meta(2, 3, dtype=torch.int32)
    results = npu.infer_paged_attention(q, cache, cache, table, torch.tensor([7, 200]), cu_seqlens_q=ends)
    assert [x.shape for x in results] == [q.shape, (tokens, 4)]


def test_they_take_the_merge():
    results = npu.attention_update(meta(3, 5, 4, 32), meta(3, 5, 4, dtype=torch.float32))
    assert [x.shape for x in results] == [(5, 4, 32), (5, 4)]
