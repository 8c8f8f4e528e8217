import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention

import ascend_references
import ascend_references.numpy
from ascend_references._torch import problem
from ascend_references._torch.layouts import from_bnsd

lengths, counts = st.integers(0, 6), st.integers(1, 3)
SCORING = {"scale": st.floats(0.1, 2), "window": st.tuples(lengths, lengths), "softcap": st.floats(0.5, 30)}
BAND = {"causal": st.booleans(), "align": st.sampled_from(["top_left", "bottom_right"])}


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def agree(name, *arguments, **options):
    def plain(value):
        return value.detach().numpy() if isinstance(value, torch.Tensor) else value

    ours = getattr(ascend_references, name)(*arguments, **options)
    theirs = getattr(ascend_references.numpy, name)(*map(plain, arguments), **{k: plain(v) for k, v in options.items()})
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(plain(one), other, rtol=1e-10, atol=1e-11, equal_nan=False, strict=True)
    return ours


@st.composite
def heads(draw):
    """Hq, Hkv, D and Dv."""
    torch.manual_seed(draw(st.integers(0, 99)))
    return (kv_heads := draw(counts)) * draw(counts), kv_heads, draw(counts), draw(counts)


@st.composite
def dense(draw):
    (hq, hkv, d, dv), b, sq, skv = draw(heads()), draw(st.integers(0, 2)), draw(lengths), draw(lengths)
    extras = {"mask": st.just(normal(b, 1, sq, skv) > 0.5), "bias": st.just(normal(hq, 1, skv).clamp(min=-1).log1p())}
    options = draw(st.fixed_dictionaries({}, optional=SCORING | BAND | extras))
    layout = draw(st.sampled_from(["BNSD", "BSND", "BSH", "SBH"]))
    tensors = normal(b, hq, sq, d), normal(b, hkv, skv, d), normal(b, hkv, skv, dv)
    return [from_bnsd(x, layout).contiguous() for x in tensors], options | {"layout": layout, "heads": hq}


@given(dense(), st.booleans(), st.sampled_from([1, 40, 1 << 20]))
def test_attention_in_blocks_of_any_size(case, has_sinks, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(problem, "_BLOCK_ELEMENTS", block)
        agree("attention", *case[0], sinks=normal(case[1]["heads"]) if has_sinks else None, **case[1])


@given(dense(), st.sampled_from([1, 1 << 20]))
def test_backward_equals_autograd(case, block):
    inputs, options = [x.requires_grad_() for x in case[0]], case[1]
    out, lse = ascend_references.attention(*inputs, **options)
    grad_out = torch.randn_like(out)
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(problem, "_BLOCK_ELEMENTS", block)
        gradients = agree("attention_backward", grad_out, *inputs, out, lse, **options)
    if out.numel():
        torch.testing.assert_close(gradients, torch.autograd.grad(out, inputs, grad_out))


@given(heads(), counts, counts, st.booleans())
def test_attention_equals_pytorchs(sizes, sq, skv, causal):
    hq, hkv, d, dv = sizes
    q, k, v, bias = normal(2, hq, sq, d), normal(2, hkv, skv, d), normal(2, hkv, skv, dv), normal(hq, sq, skv)
    bias = None if causal else bias
    out, _ = ascend_references.attention(q, k, v, causal=causal, align="top_left", bias=bias)
    torch.testing.assert_close(out, scaled_dot_product_attention(q, k, v, bias, is_causal=causal, enable_gqa=True))


@given(heads(), st.lists(st.tuples(lengths, lengths), max_size=4), st.fixed_dictionaries({}, optional=SCORING | BAND))
def test_varlen_attention(sizes, requests, options):
    hq, hkv, d, dv = sizes
    cu_q, cu_k = torch.tensor([(0, 0), *requests]).cumsum(0).int().T
    q, k, v = normal(cu_q[-1], hq, d), normal(cu_k[-1], hkv, d), normal(cu_k[-1], hkv, dv)
    agree("varlen_attention", q, k, v, cu_q, cu_k, sinks=normal(hq), **options)


@given(heads(), st.lists(st.tuples(lengths, lengths), max_size=4), st.fixed_dictionaries({}, optional=SCORING | BAND))
def test_varlen_backward_equals_autograd(sizes, requests, options):
    hq, hkv, d, dv = sizes
    cu_q, cu_k = torch.tensor([(0, 0), *requests]).cumsum(0).int().T
    shapes = (cu_q[-1], hq, d), (cu_k[-1], hkv, d), (cu_k[-1], hkv, dv)
    inputs = [normal(*shape).requires_grad_() for shape in shapes]
    out, lse = ascend_references.varlen_attention(*inputs, cu_q, cu_k, **options)
    grad_out = torch.randn_like(out)
    with torch.no_grad():
        gradients = agree("varlen_attention_backward", grad_out, *inputs, out, lse, cu_q, cu_k, **options)
    if out.numel():
        torch.testing.assert_close(gradients, torch.autograd.grad(out, inputs, grad_out))


@given(heads(), st.lists(st.tuples(lengths, lengths, lengths), min_size=1, max_size=3), counts, st.data())
def test_paged_attention(sizes, requests, page_size, data):
    (hq, hkv, d, dv), (q_lengths, kv_lengths, starts) = sizes, torch.tensor(requests).int().T
    cu_q = torch.cat([torch.zeros(1), q_lengths.cumsum(0)]).int()
    options = data.draw(st.fixed_dictionaries({}, optional=SCORING | {"kv_start": st.just(starts)}))
    options |= data.draw(st.sampled_from([{}, {"cu_seqlens_q": cu_q}]))
    q = normal(cu_q[-1] if "cu_seqlens_q" in options else len(requests), hq, d)
    table, k, v = torch.randperm(18).int().view(3, 6), normal(18, page_size, hkv, d), normal(18, page_size, hkv, dv)
    for pages, length in zip(table, kv_lengths.tolist()):
        unused = torch.arange(length, 6 * page_size)
        for cache in (k, v):
            cache[pages[unused // page_size], unused % page_size] = torch.nan
        pages[-(-length // page_size) :] = -1
    if data.draw(st.booleans()):
        k, v = (cache.nan_to_num().mul(30).to(torch.int8) for cache in (k, v))
        options |= {"k_scale": torch.rand(hkv, d) / 30, "v_scale": torch.rand(hkv, dv)}
    agree("paged_attention", q, k, v, table[: len(requests)], kv_lengths, **options)


@given(heads(), lengths, st.lists(lengths, min_size=1, max_size=4))
def test_merging_the_parts_gives_the_whole(sizes, sq, parts):
    hq, hkv, d, dv = sizes
    q, k, v = normal(1, sq, hq, d), normal(1, sum(parts), hkv, d), normal(1, sum(parts), hkv, dv)
    results = [ascend_references.attention(q, *kv, layout="BSND") for kv in zip(k.split(parts, 1), v.split(parts, 1))]
    outs, lses = torch.cat([out for out, _ in results]), torch.cat([lse.mT for _, lse in results])
    merged = agree("merge_attention", outs.masked_fill(lses.isinf()[..., None], torch.nan), lses)
    out, lse = ascend_references.attention(q, k, v, layout="BSND")
    torch.testing.assert_close(merged, (out[0], lse[0].T))


def test_a_few_queries_against_128k_keys_take_little_memory():
    """The keys alone would be 1 GiB in fp64."""
    code = """if True:
        import resource, torch, ascend_references
        q, k = torch.ones(1, 32, 2, 128).half(), torch.ones(1, 8, 1 << 17, 128, dtype=torch.half)
        before = resource.getrusage(0).ru_maxrss
        assert ascend_references.attention(q, k, k, causal=True)[0].eq(1).all()
        print(resource.getrusage(0).ru_maxrss - before)
    """
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 256 << 10


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"layout": "BSH"}, "heads"),
        ({"layout": "NTD"}, "layout"),
        ({"align": "left"}, "align"),
        ({"window": (-1, 0)}, "window"),
        ({"softcap": 0}, "softcap"),
        ({"sinks": torch.ones(3)}, "sinks"),
        ({"bias": torch.ones(3, 2)}, "bias"),
    ],
)
def test_invalid_options_are_named(options, named):
    with pytest.raises(ValueError, match=named):
        ascend_references.attention(*torch.ones(3, 1, 2, 2, 2), **options)
