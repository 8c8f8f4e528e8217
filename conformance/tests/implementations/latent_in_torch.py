"""Latent attention, its sparse form and the indexer in plain fp32 torch. NAME_with_FAULT has that one fault."""

import functools

import torch


def _queries(q, block_table, kv_lengths, cu_seqlens_q, causal, fault):
    """Yields each token with its request's pages, and its numbers of keys and of visible ones."""
    ends = range(len(q) + 1) if cu_seqlens_q is None else cu_seqlens_q.tolist()
    for request, length in enumerate(kv_lengths.tolist()):
        for token in range(ends[request], ends[request + 1]):
            hidden = ends[request + 1] - 1 - token if causal or fault == "always_causal" else 0
            if fault == "leaky":
                hidden = max(hidden - 1, 0)
            yield token, block_table[request].long(), length, max(length - hidden, 0)


def _rows(cache, pages, positions):
    return cache[pages[positions // cache.shape[1]], positions % cache.shape[1]].float()


def _attend(q, q_rope, kv_cache, rope_cache, scale, keys_of_queries, sinks, fault):
    out = torch.zeros_like(q)
    lse = q.new_zeros(q.shape[:2], dtype=torch.float32)
    if fault == "own_scale":
        scale = (q.shape[2] + q_rope.shape[2]) ** -0.5
    if sinks is None:
        sinks = lse.new_full(q.shape[1:2], -torch.inf)
    for token, pages, positions in keys_of_queries:
        latent = _rows(kv_cache, pages, positions)
        rope = _rows(rope_cache, pages, positions % rope_cache.shape[1] if fault == "rope_of_one_page" else positions)
        scores = scale * (q[token].float() @ latent.T + q_rope[token].float() @ rope.T)
        logits = torch.cat([scores, sinks[:, None]], 1)
        weights = logits.softmax(1)[:, :-1]
        lse[token] = (scores if fault == "no_sink_in_lse" else logits).logsumexp(1)
        out[token] = weights.to(q.dtype).float() @ latent
        if fault == "nan_rows" and not len(positions):
            out[token] = torch.nan
    return out, lse


def mla_attention(q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, scale, *, cu_seqlens_q=None, fault=None):
    queries = _queries(q, block_table, kv_lengths, cu_seqlens_q, True, fault)
    keys = [(token, pages, torch.arange(visible, device=q.device)) for token, pages, _, visible in queries]
    return _attend(q, q_rope, kv_cache, rope_cache, scale, keys, None, fault)


def sparse_attention(
    q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, indices, scale,
    *, cu_seqlens_q=None, block_size=None, causal=True, sinks=None, fault=None,
):  # fmt: skip
    block_size = block_size or 1
    keys = []
    for token, pages, length, visible in _queries(q, block_table, kv_lengths, cu_seqlens_q, causal, fault):
        entries = indices[token].long()
        if fault == "padding_as_key_0":
            entries = entries.clamp(min=0)
        elif fault == "key_0_as_padding":
            entries = entries[entries > 0]
        elif fault == "only_as_many_as_visible":
            entries = entries[:visible]
        elif fault == "2047_entries":
            entries = entries[:2047]
        elif fault == "short_positions":
            entries = entries.short().long()
        positions = (entries[entries >= 0, None] * block_size + torch.arange(block_size, device=q.device)).flatten()
        first_of_block = positions // block_size * block_size
        is_visible = (first_of_block if fault == "whole_blocks" else positions) < visible
        keys.append((token, pages, positions[is_visible & (positions < length)]))
    return _attend(q, q_rope, kv_cache, rope_cache, scale, keys, sinks, fault)


def _ranked(scores, fault):
    """Of equal keys, the later comes first. The reference takes the earlier."""
    if fault == "tie_breaker":
        scores = scores - 1e-9 * torch.arange(len(scores), device=scores.device)
    elif fault == "sorted_bits":
        scores = scores.view(torch.int32)
    return scores.argsort(stable=True).flip(0)


def lightning_indexer(
    q, k_cache, weights, block_table, kv_lengths, top_k, *, cu_seqlens_q=None, causal=True, fault=None
):
    indices = q.new_full((len(q), top_k), 0 if fault == "padding_of_0" else -1, dtype=torch.int32)
    for token, pages, length, visible in _queries(q, block_table, kv_lengths, cu_seqlens_q, causal, fault):
        products = _rows(k_cache, pages, torch.arange(length, device=q.device)) @ q[token].float().T
        terms = products.relu() * weights[token].float()
        if fault == "weights_before_relu":
            terms = (products * weights[token].float()).relu()
        scores = terms.sum(1)
        if fault == "rounded_scores":
            scores = scores.to(q.dtype).float()
        if fault == "finite_fill":
            scores[visible:] = -1e9
        else:
            scores = scores[:visible]
        best = _ranked(scores, fault)[: min(top_k, visible)]
        if fault == "unsorted_short_rows" and visible <= top_k:
            best = best.sort().values
        elif fault == "repeats_among_ties":
            best = (scores == scores[best, None]).int().argmax(1) if visible else best
        indices[token, : len(best)] = best
    return indices


def __getattr__(name):
    operator, _, fault = name.partition("_with_")
    if not fault:
        raise AttributeError(name)
    return functools.partial(globals()[operator], fault=fault)
