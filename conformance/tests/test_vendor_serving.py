"""The answers for torch_npu's cache write, RoPE, convolution and mHC, where no adapter reaches them."""

import pytest
import torch

import ascend_references
import ascend_sim
from ascend_conformance._torch_npu_cpu.install import answer_from_references


@pytest.fixture
def vendor():
    torch.manual_seed(0)
    with ascend_sim.simulate():
        answer_from_references()
        import torch_npu

        yield torch_npu


def test_the_cache_write_has_the_nz_layout_by_default(vendor):
    key = torch.randn(2, 2, 32).half().npu()
    caches = [torch.zeros(3, 4, 5, 16).half().npu() for _ in range(2)]
    torch.ops.npu.npu_scatter_pa_kv_cache(key, -key, *caches, torch.tensor([-1, 7]).npu())
    expected = torch.zeros(3, 4, 5, 16).half()
    expected[1, :, 2] = key[1].cpu().view(4, 16)
    assert caches[0].cpu().equal(expected)
    assert caches[1].cpu().equal(-expected)


def test_slots_that_repeat_are_not_answered(vendor):
    key = torch.ones(2, 1, 4)
    cache = torch.zeros(1, 2, 1, 4)
    with pytest.raises(ascend_sim.Unsupported, match="slots that repeat"):
        vendor.npu_scatter_pa_kv_cache(key, key, cache, cache.clone(), torch.tensor([1, 1]), cache_mode="Norm")


def test_the_convolution_adds_a_residual_and_ignores_its_bias(vendor):
    x = torch.tensor([[1.0], [2.0], [3.0]]).half()
    weight = torch.tensor([[100.0], [10.0], [1.0]]).half()
    states = torch.tensor([[[4.0], [5.0]], [[6.0], [7.0]]]).half()
    out = vendor.npu_fused_causal_conv1d(
        x,
        weight,
        states,
        query_start_loc=torch.tensor([0, 1, 3]),
        num_computed_tokens=torch.tensor([9, 0]),
        bias=torch.ones(1).half(),
        residual_connection=1,
    )
    assert out.flatten().tolist() == [452, 4, 26]
    assert states.flatten().tolist() == [5, 1, 2, 3]


def test_mhc_takes_tokens_on_two_axes(vendor):
    x = torch.randn(2, 3, 4, 8).half()
    logits = torch.randn(2, 3, 4, 4)
    y = vendor.npu_mhc_post(x, None, x[:, :, 0], torch.ones(2, 3, 4))
    assert y.equal(x + x[:, :, :1])
    assert vendor.npu_mhc_sinkhorn(logits, num_iters=3)[0][1].equal(ascend_references.sinkhorn(logits[1], iterations=3))
