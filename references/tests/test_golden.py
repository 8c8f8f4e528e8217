"""Both references against the outputs of the vendor's own CPU code, where ../shared has them."""

import numpy as np
import pytest
import torch

import ascend_references
import ascend_references.numpy


@pytest.fixture(params=["torch", "numpy"])
def call(request):
    def run(name, *arguments, **options):
        arguments = [x.astype(np.float64) if x.dtype == np.float32 else x for x in arguments]
        if request.param == "numpy":
            return getattr(ascend_references.numpy, name)(*arguments, **options)
        return [x.numpy() for x in getattr(ascend_references, name)(*map(torch.from_numpy, arguments), **options)]

    return run


@pytest.fixture
def golden(shared, name):
    return dict(np.load(shared / "golden" / f"{name}.npz"))


def close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def lse_in(golden):
    return (golden["softmax_max"] + np.log(golden["softmax_sum"]))[..., 0]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("fa_bnsd_causal_bottomright", {"causal": True}),
        ("fa_bnsd_causal_topleft", {"causal": True, "align": "top_left"}),
        ("fa_bnsd_causal_topleft_tall", {"causal": True, "align": "top_left"}),
        ("fa_bsh_gqa_nomask", {}),
        ("fa_bsnd_gqa_causal_bottomright", {"causal": True}),
        ("fa_sbh_mqa_band", {"window": (3, 1)}),
    ],
)
def test_padded(call, golden, name, options):
    options = options | {"layout": name.split("_")[1].upper(), "heads": int(golden["head_num"]), "scale": 0.25}
    inputs = golden["query"], golden["key"], golden["value"]
    out, lse = call("attention", *inputs, **options)
    gradients = call("attention_backward", golden["dy"], *inputs, out, lse, **options)
    expected = golden["out"], lse_in(golden), golden["dq"], golden["dk"], golden["dv"]
    for pair in zip([out, lse, *gradients], expected):
        close(*pair, 1e-12)


@pytest.mark.parametrize("name", ["fa_tnd_varlen", "fa_tnd_varlen_gqa"])
def test_varlen(call, golden):
    ends = [np.insert(golden[key], 0, 0).astype(np.int32) for key in ("actual_seq_qlen", "actual_seq_kvlen")]
    inputs = golden["query"], golden["key"], golden["value"]
    out, lse = call("varlen_attention", *inputs, *ends, scale=0.25)
    close(out, golden["out"], 1e-6)
    close(lse, lse_in(golden), 1e-6)
    gradients = call("varlen_attention_backward", golden["dy"], *inputs, out, lse, *ends, scale=0.25)
    for gradient, key in zip(gradients, ("dq", "dk", "dv"), strict=True):
        close(gradient, golden[key], 2e-6)


@pytest.mark.parametrize("name", ["paged_decode_dv", "paged_decode_gqa"])
def test_paged(call, golden):
    inputs = (golden[key] for key in ("query", "key_cache", "value_cache", "block_table", "context_lens"))
    close(call("paged_attention", *inputs, scale=float(golden["scale_value"]))[0], golden["out"], 1e-6)


@pytest.mark.parametrize(("name", "tolerance"), [("lse_merge", 1e-6), ("lse_merge_extreme", 2e-5)])
def test_merge(call, golden, tolerance):
    out, lse = call("merge_attention", golden["local_out"][:, :, None], golden["lse"][:, :, None])
    close(out[:, 0], golden["out"], tolerance)
    close(lse[:, 0], golden["lse_out"], 1e-6)
