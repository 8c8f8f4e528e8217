"""Tiled attention in plain torch. It is correct, and the attribute `OPERATOR_with_FAULT` has that one fault."""

import functools
import itertools
import math

import torch

_TILE = 96
_kept, _calls = {}, itertools.count()


def _visible(queries, keys, causal, align, window, fault):
    offset = 0 if align == "top_left" or fault == "aligned_top_left" else keys - queries
    distance = torch.arange(keys) - torch.arange(queries)[:, None] - offset
    left, right = window or (math.inf, math.inf)
    visible = (distance >= -left + (fault == "short_window")) & (distance <= (fault == "leaky" if causal else right))
    if fault == "dropping_a_tail" and keys > _TILE:
        visible[:, -1] &= keys % 32 != 1
    return visible


def _per_query_head(tensor, heads, fault):
    group = heads // tensor.shape[1]
    return (tensor.repeat(1, group, 1, 1) if fault == "interleaved" else tensor.repeat_interleave(group, 1)).float()


def _scores(q, k, scale, softcap, bias, visible, fault):
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scaled = (q.float() * scale).to(q.dtype if fault == "rounding_q" else torch.float32).float()
    capped = scaled @ _per_query_head(k, q.shape[1], fault).mT
    capped = capped if softcap is None else softcap * (capped / softcap).tanh()
    scores = capped if bias is None else capped + bias
    scores = scores.to(q.dtype).float() if fault == "rounding_scores" else scores
    fill = torch.where(visible.any(-1, keepdim=True), -5e4, -math.inf) if fault == "finite_fill" else -math.inf
    return scores.where(visible, fill), scale * (1 if softcap is None else 1 - (capped / softcap) ** 2)


def _attend(q, k, v, visible, scale, softcap, sinks, fault, bias=None):
    if fault == "ignoring_strides":
        k = k.as_strided(k.shape, torch.empty(k.shape).stride()) if k.permute(2, 1, 0, 3).is_contiguous() else k
    scores = _scores(q, k, scale, softcap, bias, visible, fault)[0]
    peak = torch.zeros(q.shape[:3]) + (-math.inf if sinks is None else sinks[:, None])
    total, sums = peak.isfinite().float(), torch.zeros(*q.shape[:3], v.shape[3])
    tiles = zip(scores.split(_TILE, 3), _per_query_head(v, q.shape[1], fault).split(_TILE, 2))
    for tile, values in tiles if k.shape[2] else ():
        new_peak = torch.maximum(peak, tile.amax(-1))
        shift = new_peak if fault == "nan_rows" else new_peak.nan_to_num(neginf=0)
        weights, fade, peak = (tile - shift[..., None]).exp(), (peak - shift).exp(), new_peak
        total = total * fade + weights.sum(-1)
        sums = sums * fade[..., None] + weights.to(q.dtype).float() @ values
        sums = sums.to(q.dtype).float() if fault == "half_accumulator" else sums
    out = sums / total.masked_fill(total == 0, 1)[..., None]
    if fault == "batch_dependent" and len(q) > 1:
        out = out * (1 + 2**-22)
    return out.to(q.dtype), (peak + total.log()) * (0.6931472 if fault == "base_2" else 1)


def attention(
    q, k, v, *, scale, causal, align, window, softcap, sinks, mask, bias, fault=None
):  # fmt: skip
    visible = _visible(q.shape[2], k.shape[2], causal, align, window, fault)
    out, lse = _attend(q, k, v, visible if mask is None else visible & ~mask, scale, softcap, sinks, fault, bias)
    if (fault == "few_keys" and k.shape[2] < 16) or (fault == "one_request" and len(q) == 1):
        out = out / 2
    if fault == "drifting":
        out = out * (1 + next(_calls) % 3 * 2**-22)
    if fault == "touching_hidden_keys" and v.numel():
        out = out + v.sum() * 2**-30
    if fault == "shared_workspace":
        out = _kept.setdefault((out.shape, out.dtype), out).copy_(out)
    return out, lse


def attention_backward(
    grad_out, q, k, v, out, lse, *, scale, causal, align, window, softcap, mask, bias, fault=None
):  # fmt: skip
    visible = _visible(q.shape[2], k.shape[2], causal, align, window, fault)
    scores, slope = _scores(q, k, scale, softcap, bias, visible if mask is None else visible & ~mask, fault)
    upstream, keys, values = grad_out.float(), *(_per_query_head(x, q.shape[1], fault) for x in (k, v))
    if fault == "unit_stride_gradient" and grad_out.numel() and not any(grad_out.stride()):
        upstream = torch.zeros_like(upstream).index_fill(3, torch.tensor(0), upstream.flatten()[0])
    weights = (scores - (lse if fault == "nan_rows" else lse.nan_to_num(neginf=0))[..., None]).exp()
    pulls = weights * (upstream @ values.mT - (upstream * out).sum(-1, keepdim=True))
    pulls = (pulls * (slope if fault != "no_slope" else scale or q.shape[-1] ** -0.5)).to(q.dtype).float()
    dv = torch.zeros(values.shape)
    for tile, rows in zip(weights.to(q.dtype).float().split(_TILE, 2), upstream.split(_TILE, 2)):
        dv = (dv + tile.mT @ rows).to(q.dtype if fault == "half_accumulator" else torch.float32).float()
    dk, dv = (x.unflatten(1, (k.shape[1], -1)) for x in (pulls.mT @ q.float(), dv))
    dk = dk[:, :, -1] if fault == "one_head_of_a_group" else dk.sum(2)
    return (pulls @ keys).to(q.dtype), dk.to(q.dtype), dv.sum(2).to(q.dtype)


def _requests(q, v, ends, attend):
    out, lse = q.new_empty(*q.shape[:2], v.shape[-1]), torch.empty(q.shape[:2])
    for request, rows in enumerate(map(slice, ends, ends[1:])):
        out[rows], lse[rows] = (x[0].transpose(0, 1) for x in attend(request, q[rows].transpose(0, 1)[None]))
    return out, lse


def varlen_attention(q, k, v, cu_seqlens_q, cu_seqlens_k, *, scale, causal, align, window, softcap, sinks, fault=None):
    starts = cu_seqlens_k.tolist()
    if fault == "skipping_empty_requests":
        starts = [*dict.fromkeys(starts), *[len(k)] * len(starts)]

    def attend(request, queries):
        keys, values = (x[starts[request] : starts[request + 1]].transpose(0, 1)[None] for x in (k, v))
        visible = _visible(queries.shape[2], keys.shape[2], causal, align, window, fault)
        return _attend(queries, keys, values, visible, scale, softcap, sinks, fault)

    return _requests(q, v, cu_seqlens_q.tolist(), attend)


def paged_attention(
    q, k_cache, v_cache, block_table, kv_lengths, *, scale, cu_seqlens_q, window, softcap, sinks, kv_start,
    k_scale, v_scale, fault=None,
):  # fmt: skip
    page_size = k_cache.shape[1]

    def attend(request, queries):
        length, start = int(kv_lengths[request]), 0 if kv_start is None else int(kv_start[request])
        start = max(start, length - queries.shape[2] - window[0]) if window else start
        end = -(-length // page_size) * page_size if fault == "whole_pages" else length
        positions = torch.arange(0 if fault == "reading_freed_keys" else start, end)
        pages = block_table[request, positions // page_size].long()
        if fault == "narrow_offsets":
            pages = pages % max(2**31 // max(k_cache.stride(0), 1), 1)
        keys, values = (x[pages, positions % page_size] for x in (k_cache, v_cache))
        if k_scale is not None:
            keys, values = (keys * k_scale).to(q.dtype), (values * v_scale).to(q.dtype)
        visible = _visible(queries.shape[2], length, True, None, window, fault)
        visible = torch.nn.functional.pad(visible, (0, page_size))[:, positions] & (positions >= start)
        if fault == "page_0_as_padding":
            visible &= pages > 0
        if fault == "heeding_spare_entries" and (block_table[request] < 0).any():
            visible &= positions < length - 1
        keys, values = keys.transpose(0, 1)[None], values.transpose(0, 1)[None]
        return _attend(queries, keys, values, visible, scale, softcap, sinks, fault)

    return _requests(q, v_cache, range(len(q) + 1) if cu_seqlens_q is None else cu_seqlens_q.tolist(), attend)


def merge_attention(outs, lses, fault=None):
    lse = lses.exp().sum(0).log() if fault == "unshifted" else lses.logsumexp(0)
    weights = lses.softmax(0) if fault == "nan_rows" else lses.softmax(0).nan_to_num()
    parts = outs.float() if fault == "weighing_nan" else outs.float().masked_fill(lses.isinf()[..., None], 0)
    out = torch.zeros(outs.shape[1:])
    for weight, part in zip(weights, parts):
        out = (out + weight[..., None] * part).to(outs.dtype if fault == "half_accumulator" else torch.float32).float()
    return out.to(outs.dtype), lse


def attention_without_heads(q, k, v, *, layout, is_causal=False):
    assert layout == "BNSD"
    return _attend(q, k, v, torch.tensor(True), None, None, None, None)


def __getattr__(name):
    operator, _, fault = name.partition("_with_")
    if not fault:
        raise AttributeError(name)
    return functools.partial(globals()[operator], fault=fault)
