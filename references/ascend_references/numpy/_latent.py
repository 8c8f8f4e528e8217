"""Latent attention, its sparse form and the indexer, one query and one key at a time."""

import heapq
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ascend_references.numpy._attention import Array, lse_like


class _Query(NamedTuple):
    """One token, with its request's pages and the number of keys that it sees."""

    token: int
    pages: Array
    visible: int

    def row(self, cache: Array, position: int) -> Array:
        """Gives the row of a cache that holds the key at this position, in fp64."""
        entry, slot = divmod(position, cache.shape[1])
        return np.asarray(cache[self.pages[entry], slot], np.float64)


def _queries(block_table: Array, kv_lengths: Array, cu_seqlens_q: Array | None, causal: bool) -> Iterator[_Query]:
    starts = list(range(len(kv_lengths) + 1)) if cu_seqlens_q is None else cu_seqlens_q.tolist()
    for request, length in enumerate(kv_lengths.tolist()):
        last_token = starts[request + 1] - 1
        for token in range(starts[request], last_token + 1):
            hidden = last_token - token if causal else 0
            yield _Query(token, block_table[request], max(length - hidden, 0))


def _attend(
    q: Array,
    q_rope: Array,
    kv_cache: Array,
    rope_cache: Array,
    scale: float,
    keys_of_queries: Iterable[tuple[_Query, Iterable[int]]],
    sinks: Array | None = None,
) -> tuple[Array, Array]:
    """Folds each query's keys into its result, one after another."""
    out = np.zeros(q.shape)
    lse = np.full(q.shape[:2], -np.inf)
    if sinks is not None:
        lse[:] = sinks
    for query, positions in keys_of_queries:
        token = query.token
        for position in positions:
            latent = query.row(kv_cache, position)
            scores = scale * (q[token] @ latent + q_rope[token] @ query.row(rope_cache, position))
            lse[token] = np.logaddexp(lse[token], scores)
            out[token] += np.exp(scores - lse[token])[:, None] * (latent - out[token])
    return out.astype(q.dtype), lse_like(q, lse)


def mla_attention(
    q: Array,
    q_rope: Array,
    kv_cache: Array,
    rope_cache: Array,
    block_table: Array,
    kv_lengths: Array,
    scale: float,
    *,
    cu_seqlens_q: Array | None = None,
) -> tuple[Array, Array]:
    """Gives the result and the LSE of causal latent attention."""
    queries = _queries(block_table, kv_lengths, cu_seqlens_q, causal=True)
    return _attend(q, q_rope, kv_cache, rope_cache, scale, ((query, range(query.visible)) for query in queries))


def _named_keys(entries: Array, block_size: int, visible: int) -> Iterator[int]:
    for entry in entries.tolist():
        if entry != -1:
            yield from range(entry * block_size, min((entry + 1) * block_size, visible))


def sparse_attention(
    q: Array,
    q_rope: Array,
    kv_cache: Array,
    rope_cache: Array,
    block_table: Array,
    kv_lengths: Array,
    indices: Array,
    scale: float,
    *,
    cu_seqlens_q: Array | None = None,
    block_size: int | None = None,
    causal: bool = True,
    sinks: Array | None = None,
) -> tuple[Array, Array]:
    """Gives the result and the LSE of latent attention over the keys that `indices` names."""
    keys_of_queries = []
    for query in _queries(block_table, kv_lengths, cu_seqlens_q, causal):
        keys_of_queries.append((query, _named_keys(indices[query.token], block_size or 1, query.visible)))
    return _attend(q, q_rope, kv_cache, rope_cache, scale, keys_of_queries, sinks)


def lightning_indexer(
    q: Array,
    k_cache: Array,
    weights: Array,
    block_table: Array,
    kv_lengths: Array,
    top_k: int,
    *,
    cu_seqlens_q: Array | None = None,
    causal: bool = True,
) -> Array:
    """Gives the positions of each query's best keys, and then -1. Of equal keys, it takes the earlier."""
    indices = np.full((len(q), top_k), -1, np.int32)
    for query in _queries(block_table, kv_lengths, cu_seqlens_q, causal):
        scores = []
        for position in range(query.visible):
            products = q[query.token] @ query.row(k_cache, position)
            scores.append(np.sum(weights[query.token] * products, where=products > 0))
        best = heapq.nlargest(top_k, range(query.visible), key=scores.__getitem__)
        indices[query.token, : len(best)] = best
    return indices
