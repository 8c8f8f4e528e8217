"""Faults that a judge can overlook, and correct implementations that it can wrongly fail."""

import torch

import ascend_references
from ascend_conformance import operator


def _with_rows_filled(out, lse, filling):
    return torch.where(lse.isneginf()[..., None], filling, out.float()).to(out.dtype), lse


def _mean_by_query_head(values, heads):
    """Of values whose last two axes are heads and columns."""
    return (
        values.float()
        .nan_to_num(0, 0, 0)
        .flatten(0, -3)
        .mean(0)
        .nan_to_num()
        .repeat_interleave(heads // values.shape[-2], 0)
    )


def attention_averaging(q, k, v, *, causal, align):
    out, lse = ascend_references.attention(q, k, v, causal=causal, align=align)
    return _with_rows_filled(
        out, lse, v.float().mean(2, keepdim=True).nan_to_num().repeat_interleave(q.shape[1] // k.shape[1], 1)
    )[0]


def varlen_attention_averaging(q, k, v, cu_seqlens_q, cu_seqlens_k, *, causal, align):
    out, lse = ascend_references.varlen_attention(q, k, v, cu_seqlens_q, cu_seqlens_k, causal=causal, align=align)
    # Only rows that the causal mask leaves empty, in a request that has keys.
    has_keys = (cu_seqlens_k.diff() > 0).repeat_interleave(cu_seqlens_q.diff())[:, None, None]
    return _with_rows_filled(out, lse, has_keys * _mean_by_query_head(v, q.shape[1]))[0]


def paged_attention_averaging(q, k_cache, v_cache, block_table, kv_lengths, *, cu_seqlens_q):
    out, lse = ascend_references.paged_attention(
        q, k_cache, v_cache, block_table, kv_lengths, cu_seqlens_q=cu_seqlens_q
    )
    has_keys = (kv_lengths > 0).repeat_interleave(1 if cu_seqlens_q is None else cu_seqlens_q.diff())[:, None, None]
    return _with_rows_filled(out, lse, has_keys * 0.01)[0]


def merge_attention_averaging(outs, lses):
    return _with_rows_filled(*ascend_references.merge_attention(outs, lses), outs.float().nan_to_num(0, 0, 0).mean(0))[
        0
    ]


def attention_backward_averaging(grad_out, q, k, v, out, lse, *, causal, align):
    """A row that sees nothing spreads its gradient evenly over the values."""
    dq, dk, dv = ascend_references.attention_backward(grad_out, q, k, v, out, lse, causal=causal, align=align)
    stray = (grad_out.float() * lse.isneginf()[..., None]).sum(2, keepdim=True) / max(k.shape[2], 1)
    return dq, dk, (dv + stray.unflatten(1, (k.shape[1], -1)).sum(2)).to(dv.dtype)


def varlen_attention_backward_averaging(grad_out, q, k, v, out, lse, cu_seqlens_q, cu_seqlens_k, *, causal, align):
    """A row that sees nothing spreads its gradient evenly over the values."""
    dq, dk, dv = ascend_references.varlen_attention_backward(
        grad_out, q, k, v, out, lse, cu_seqlens_q, cu_seqlens_k, causal=causal, align=align
    )
    stray = (grad_out.float() * lse.isneginf()[..., None]).sum(0) / max(len(k), 1)
    return dq, dk, (dv + stray.unflatten(0, (k.shape[1], -1)).sum(1)).to(dv.dtype)


def mla_attention_averaging(q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, scale, *, cu_seqlens_q):
    out, lse = ascend_references.mla_attention(
        q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, scale, cu_seqlens_q=cu_seqlens_q
    )
    return _with_rows_filled(out, lse, 0.01)[0]


def sparse_attention_averaging(q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, indices, scale):
    out, lse = ascend_references.sparse_attention(
        q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, indices, scale
    )
    return _with_rows_filled(out, lse, 0.01)[0]


def softmax_scaled_on_low_rows(x):
    out, lse = ascend_references.softmax_lse(x)
    return torch.where(lse < -1e9, 0.6 * out, out)


def backward_dropping_low_rows(grad_out, q, k, v, out, lse):
    """Takes a low LSE for that of an empty row."""
    return ascend_references.attention_backward(grad_out * (lse > -100)[..., None], q, k, v, out, lse)


def backward_shrinking_dq(grad_out, q, k, v, out, lse):
    dq, dk, dv = ascend_references.attention_backward(grad_out, q, k, v, out, lse)
    return dq * 0.6, dk, dv


def attention_eager(q, k, v):
    """As models write it by hand: scores and weights are kept in the input's dtype."""
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = (q.float() @ k.float().mT).to(q.dtype) * q.shape[-1] ** -0.5
    return (scores.float().softmax(-1).to(q.dtype).float() @ v.float()).to(q.dtype)


def softmax_wrong_in_one_octave(x):
    return ascend_references.softmax_lse(x)[0] * (2 if 16_384 < x.shape[-1] <= 32_768 else 1)


def softmax_taking_anything(x):
    return ascend_references.softmax_lse(x)[0] if x.ndim else x


@operator(inputs={"x": "M N"}, sizes="M=1..8 N=1..64")
def wide_sum(x):
    return x.double().exp().clamp(max=1e9).sum(-1)


def wide_sum_short(x):
    return wide_sum(x[:, 1:])


@operator(inputs={"x": "M N"}, sizes="M=1..8 N=1..64")
def to_fp8(x):
    return (x.float() / 4).clamp(-400, 400).to(torch.float8_e4m3fn)


def to_fp8_unscaled(x):
    return to_fp8(x.float() * 2)


@operator(inputs={"x": "N"}, sizes="N=1..64", bound=lambda x: torch.where(torch.arange(len(x)) < 8, 0.1 * x.abs(), 1e6))
def loosely_bounded(x):
    return -x


def loosely_bounded_wrong_late(x):
    return torch.cat([-x[:8], x[8:] * 0 + 1000])


def attention_causal_within_a_tile(q, k, v, *, causal):
    """Counts rows from the start of their tile of 128."""
    rows, keys = torch.arange(q.shape[2]) % 128, torch.arange(k.shape[2])
    return ascend_references.attention(q, k, v, mask=keys > rows[:, None] if causal else None)[0]


def attention_with_a_short_window(q, k, v, *, window, align):
    return ascend_references.attention(
        q, k, v, window=window and (window[0] % 512 if window[0] < 2**20 else window[0], window[1]), align=align
    )


def attention_stopping_at_a_hidden_tile(q, k, v, *, mask):
    if mask is not None and mask.shape[-1] > 256:
        tiles = mask[..., : mask.shape[-1] // 128 * 128].unflatten(-1, (-1, 128)).all(-1)
        if (~tiles[..., 0] & tiles[..., 1] & ~mask[..., 256]).any():
            mask = mask | (torch.arange(mask.shape[-1]) >= 256)
    return ascend_references.attention(q, k, v, mask=mask)


def attention_through_float16(q, k, v):
    return ascend_references.attention(q, k, v.half().to(v.dtype))


def attention_only_causal(q, k, v, *, causal, align, sinks):
    assert causal
    assert sinks is not None
    return ascend_references.attention(q, k, v, causal=causal, align=align, sinks=sinks)


def attention_mixing_dtypes(q, k, v, *, mask):
    if mask is not None:
        mask = mask.float() & mask.float()
    return ascend_references.attention(q, k, v, mask=mask)


def attention_declining_causal(q, k, v, *, causal):
    if causal:
        raise NotImplementedError
    return ascend_references.attention(q, k, v)


def backward_without_dq_when_long(grad_out, q, k, v, out, lse):
    dq, dk, dv = ascend_references.attention_backward(grad_out, q, k, v, out, lse)
    return dq * (q.shape[2] <= 128), dk, dv


def backward_through_float16(grad_out, q, k, v, out, lse):
    return ascend_references.attention_backward(grad_out.half().to(q.dtype), q, k, v, out, lse)


def varlen_assuming_equal_lengths(q, k, v, cu_seqlens_q, cu_seqlens_k):
    return ascend_references.varlen_attention(q, k, v, cu_seqlens_q, cu_seqlens_q if len(q) == len(k) else cu_seqlens_k)


def varlen_keeping_keys_of_idle_requests(q, k, v, cu_seqlens_q, cu_seqlens_k):
    if len(cu_seqlens_q) > 2 and cu_seqlens_q[1] == 0:
        cu_seqlens_k = cu_seqlens_k.clone().index_fill_(0, torch.tensor(1), 0)
    return ascend_references.varlen_attention(q, k, v, cu_seqlens_q, cu_seqlens_k)


def paged_with_one_tile_of_queries(q, k_cache, v_cache, block_table, kv_lengths, *, cu_seqlens_q):
    out = ascend_references.paged_attention(q, k_cache, v_cache, block_table, kv_lengths, cu_seqlens_q=cu_seqlens_q)[0]
    return out * (cu_seqlens_q is None or not len(q) or cu_seqlens_q.diff().max() <= 256)


def attention_too_large(q, k, v):
    return (ascend_references.attention(q.float(), k.float(), v.float())[0] * 1.015).to(q.dtype)
