import numpy as np
import pytest
import torch

import ascend_sim
from ascend_conformance._operators import OPERATORS
from ascend_conformance._vendor.answers import answer_from_references

ADAPTERS = [
    (name, adapter) for name, operator in OPERATORS.items() for adapter in operator.on_npu if "attention" in name
]
PATTERN = torch.ones(2048, 2048, dtype=torch.bool).triu(1)


@pytest.mark.parametrize(("operator", "adapter"), ADAPTERS)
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
