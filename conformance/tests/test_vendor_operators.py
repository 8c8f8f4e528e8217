import numpy as np
import pytest
import torch

import ascend_references
import ascend_sim
from ascend_conformance._operators import OPERATORS
from ascend_conformance._torch_npu_cpu.install import answer_from_references
from ascend_kernels import aclnn, npu
from ascend_kernels._npu import conventions

ADAPTERS = [
    (name, adapter)
    for name, operator in OPERATORS.items()
    for adapter in operator.details.npu_adapters
    if "attention" in name or name == "lightning_indexer"
]
PATTERN = torch.ones(2048, 2048, dtype=torch.bool).triu(1)


@pytest.mark.parametrize(("operator", "adapter"), ADAPTERS)
@pytest.mark.sweep(sample="^(attention-|paged|merge)")
def test_an_adapter_converts_to_and_from_the_vendors_conventions(check, operator, adapter):
    result = check(operator, f"adapters_on_references.py:{adapter}", ["law=none"])
    assert (result.verdict, [f.message for f in result.findings if f.kind != "missing-refusal"]) == ("pass", [])


@pytest.fixture
def vendor():
    with ascend_sim.simulate():
        answer_from_references()
        import torch_npu

        yield torch_npu


def vectors(shared, pattern):
    files = sorted((shared / "golden").glob(f"{pattern}.npz"))
    assert files
    return [
        (file.stem, {k: torch.from_numpy(x) if x.ndim else x.item() for k, x in np.load(file).items()})
        for file in files
    ]


def agree(results, golden, names):
    for result, name in zip(results, names):
        torch.testing.assert_close(result.double(), golden[name].double(), rtol=2e-5, atol=2e-5, msg=name)


def test_fusion_attention_and_its_gradient_match_the_golden_vectors(vendor, shared):
    for name, golden in vectors(shared, "fa_*"):
        inputs, form = (
            [golden[key].requires_grad_() for key in ("query", "key", "value")],
            (golden["head_num"], name.split("_")[1].upper()),
        )
        options = {key: golden[key] for key in ("sparse_mode", "pre_tockens", "next_tockens") if key in golden}
        options |= {key: golden[key].tolist() for key in golden if key.startswith("actual")}
        options |= {
            "atten_mask": PATTERN if golden.get("sparse_mode") else None,
            "softmax_layout": "TND" * ("tnd" in name),
        }
        out, peak, total, *_ = vendor.npu_fusion_attention(*inputs, *form, scale=0.25, **options)
        agree((out, peak, total), golden, ("out", "softmax_max", "softmax_sum"))
        agree(torch.autograd.grad(out, inputs, golden["dy"]), golden, ("dq", "dk", "dv"))
        options |= {"softmax_max": peak, "softmax_sum": total, "attention_in": out, "scale_value": 0.25}
        agree(vendor.npu_fusion_attention_grad(*inputs, golden["dy"], *form, **options), golden, ("dq", "dk", "dv"))


def test_inference_matches_the_golden_vectors(vendor, shared):
    for _, golden in vectors(shared, "paged_*"):
        out, _ = vendor.npu_fused_infer_attention_score(
            golden["query"].flatten(1)[:, None],
            golden["key_cache"].flatten(2),
            golden["value_cache"].flatten(2),
            block_table=golden["block_table"],
            actual_seq_lengths_kv=golden["context_lens"].tolist(),
            num_heads=golden["num_heads"],
            num_key_value_heads=golden["num_kv_heads"],
            scale=golden["scale_value"],
        )
        agree([out.view(golden["out"].shape)], golden, ["out"])
    for _, golden in vectors(shared, "fa_bnsd_*"):
        options = {"atten_mask": PATTERN, "sparse_mode": golden["sparse_mode"], "num_heads": 2, "scale": 0.25}
        inputs = golden["query"], golden["key"], golden["value"]
        agree(vendor.npu_fused_infer_attention_score(*inputs, input_layout="BNSD", **options), golden, ["out"])
    for _, golden in vectors(shared, "lse_merge*"):
        agree(
            vendor.npu_attention_update(list(golden["lse"]), list(golden["local_out"]), 1), golden, ("out", "lse_out")
        )


def test_mhc_matches_the_golden_vectors(vendor, shared):
    for _, golden in vectors(shared, "mhc_pre_tnd_n6*"):
        options = {key: golden[key] for key in ("gamma", "norm_eps", "hc_eps")}
        results = vendor.npu_mhc_pre(*(golden[key] for key in ("x", "phi", "alpha", "bias")), out_flag=1, **options)
        agree(results[1:], golden, ("h_post", "h_res", "inv_rms", "h_mix", "h_pre"))
        gradients = vendor.npu_mhc_pre_backward(
            *(golden[key] for key in [*OPERATORS["mhc_pre_backward"].positional, "gamma", "hc_eps"])
        )
        agree(gradients[1:], golden, ("grad_phi", "grad_alpha", "grad_bias", "grad_gamma"))


def test_what_the_references_lack_is_refused(vendor):
    with pytest.raises(ascend_sim.Unsupported, match="dropout"):
        vendor.npu_fusion_attention(*torch.ones(3, 1, 1, 2, 2), 1, "BNSD", keep_prob=0.5)


def decode_inputs():
    """Two requests in BNSD with one query each. The mask hides every key of the first."""
    generator = torch.Generator().manual_seed(0)
    q = torch.randn(2, 4, 1, 16, generator=generator).half()
    k, v = torch.randn(2, 2, 2, 5, 16, generator=generator).half()
    hidden = torch.tensor([[True] * 5, [True, False, True, False, False]])
    return q, k, v, hidden


def test_the_vendor_averages_v_for_a_single_query_that_sees_nothing(vendor):
    q, k, v, hidden = decode_inputs()
    out, lse = vendor.npu_fused_infer_attention_score(
        q, k, v, atten_mask=hidden, num_heads=4, num_key_value_heads=2, input_layout="BNSD", softmax_lse_flag=True
    )
    torch.testing.assert_close(out[0, :, 0], v[0].mean(1)[[0, 0, 1, 1]])
    assert (lse[0] == -1e12).all()
    assert (lse[1].abs() < 100).all()


def test_the_adapter_gives_zeros_for_a_single_query_that_sees_nothing(vendor):
    q, k, v, hidden = decode_inputs()
    mask = hidden[:, None, None]
    out, lse = npu.infer_attention(q, k, v, mask=mask)
    assert not out[0].any()
    assert (lse[0] == -torch.inf).all()
    torch.testing.assert_close((out, lse), ascend_references.attention(q, k, v, mask=mask), check_dtype=False)


def chunked_prefill(width=128, kv_heads=2, dtype=torch.bfloat16, page_size=128, keys=3):
    q = torch.ones(3, 2, width, dtype=dtype)
    cache = torch.ones(1, page_size, kv_heads, width, dtype=dtype)
    table = torch.zeros(1, 1, dtype=torch.int32)
    return npu.infer_paged_attention(q, cache, cache, table, torch.tensor([keys]), cu_seqlens_q=torch.tensor([0, 3]))


@pytest.mark.parametrize(
    ("form", "needs"),
    [
        ({"width": 256}, "128 or 192"),
        ({"width": 192, "kv_heads": 1}, "a KV head for each"),
        ({"dtype": torch.float16}, "bfloat16"),
        ({"page_size": 16}, "multiple of 128"),
        ({"keys": 2}, "as many keys as queries"),
    ],
)
def test_the_limits_of_chunked_prefill_follow_the_release(vendor, form, needs):
    assert (chunked_prefill(**form)[0][-1] == 1).all()
    vendor._answers_as_cann = "8.3.RC1"
    assert (chunked_prefill()[0] == 1).all()
    with pytest.raises(NotImplementedError, match=needs):
        chunked_prefill(**form)


def test_no_release_takes_chunks_with_wide_heads(vendor):
    with pytest.raises(NotImplementedError, match="at most 256"):
        chunked_prefill(width=272)


def test_the_merge_is_unavailable_before_cann_9(vendor):
    vendor._answers_as_cann = "8.5.0"
    with pytest.raises(aclnn.Unavailable, match=r"needs CANN 9\.0 or later, and this is 8\.5\.0"):
        npu.attention_update(torch.ones(2, 1, 1, 8), torch.ones(2, 1, 1))


@pytest.mark.slow
@pytest.mark.sweep
def test_the_packed_gradient_keeps_to_its_documented_head_sizes(check):
    adapter = "adapters_on_references.py:fusion_packed_attention_backward"
    assert "D=1..512" in " ".join(check("attention_backward", adapter, cases=1).domain)


def test_the_causal_pattern_is_made_once_and_can_be_saved_for_a_backward_pass(vendor, monkeypatch):
    masks = []

    def spy(*arguments, atten_mask, **options):
        masks.append(atten_mask)
        return torch.ops.npu.npu_fusion_attention(*arguments, atten_mask=atten_mask, **options)

    monkeypatch.setattr(vendor, "npu_fusion_attention", spy)
    conventions._pattern_on.cache_clear()
    q = torch.ones(1, 1, 2, 4).npu()
    with torch.inference_mode():
        npu.fusion_attention(q, q, q, causal=True)
    npu.fusion_attention(q, q, q, causal=True)
    assert masks[0] is masks[1]
    assert not masks[0].is_inference()
    assert torch.equal(masks[0].cpu(), PATTERN)
