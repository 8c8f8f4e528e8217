"""Packed and paged attention, one request at a time."""

import math
from typing import Any

import numpy as np

from ascend_references.numpy._attention import Array, attention, attention_backward, lse_like


def _blank(q: Array, v: Array) -> tuple[Array, Array]:
    return np.zeros((*q.shape[:2], v.shape[-1]), q.dtype), lse_like(q, np.zeros(q.shape[:2]))


def _attend(q: Array, k: Array, v: Array, **options: Any) -> tuple[Array, Array]:
    """Runs attention on one request, whose tensors are TND."""
    out, lse = attention(q[None], k[None], v[None], layout="BSND", **options)
    return out[0], lse[0].T


def varlen_attention(
    q: Array, k: Array, v: Array, cu_seqlens_q: Array, cu_seqlens_k: Array, **options: Any
) -> tuple[Array, Array]:
    """Gives the result and the LSE of requests that are packed end to end."""
    out, lse = _blank(q, v)
    for request in range(len(cu_seqlens_q) - 1):
        rows, keys = (slice(*ends[request : request + 2]) for ends in (cu_seqlens_q, cu_seqlens_k))
        out[rows], lse[rows] = _attend(q[rows], k[keys], v[keys], **options)
    return out, lse


def varlen_attention_backward(
    grad_out: Array,
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    lse: Array,
    cu_seqlens_q: Array,
    cu_seqlens_k: Array,
    **options: Any,
) -> tuple[Array, Array, Array]:
    """Gives the gradients of `varlen_attention` for q, k and v."""
    dq, dk, dv = np.zeros_like(q), np.zeros_like(k), np.zeros_like(v)
    for request in range(len(cu_seqlens_q) - 1):
        rows, keys = (slice(*ends[request : request + 2]) for ends in (cu_seqlens_q, cu_seqlens_k))
        dq[None, rows], dk[None, keys], dv[None, keys] = attention_backward(
            grad_out[None, rows],
            q[None, rows],
            k[None, keys],
            v[None, keys],
            out[None, rows],
            lse[rows].T[None],
            layout="BSND",
            **options,
        )
    return dq, dk, dv


def _unpaged(cache: Array, table: Array, length: int, scale: Array | None) -> Array:
    """Takes one request's keys or values out of a cache."""
    pages = table[: math.ceil(length / cache.shape[1])]
    tokens = cache[pages].reshape(-1, *cache.shape[2:])[:length]
    return tokens if scale is None else tokens * scale.astype(np.float64)


def paged_attention(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    block_table: Array,
    kv_lengths: Array,
    *,
    cu_seqlens_q: Array | None = None,
    kv_start: Array | None = None,
    k_scale: Array | None = None,
    v_scale: Array | None = None,
    **options: Any,
) -> tuple[Array, Array]:
    """Gives the result and the LSE of causal attention over a paged cache."""
    out, lse = _blank(q, v_cache)
    for request, (table, length) in enumerate(zip(block_table, kv_lengths.tolist())):
        rows = slice(request, request + 1) if cu_seqlens_q is None else slice(*cu_seqlens_q[request : request + 2])
        k = _unpaged(k_cache, table, length, k_scale)
        v = _unpaged(v_cache, table, length, v_scale)
        mask = None if kv_start is None else np.arange(length) < kv_start[request]
        out[rows], lse[rows] = _attend(q[rows], k, v, causal=True, mask=mask, **options)
    return out, lse
