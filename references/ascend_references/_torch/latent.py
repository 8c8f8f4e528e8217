"""Multi-head latent attention (MLA), over all of a request's keys or over selected ones.

All heads share each key. A key has a latent part, which is also its value, and a rope part.
"""

import torch
from torch import Tensor

from ascend_references._torch.checks import require_ranks
from ascend_references._torch.pages import PagedRequest, requests_in_pages
from ascend_references._torch.problem import make_problem
from ascend_references._torch.ragged import Requests, heads_first, solve_requests


def _joined_queries(q: Tensor, q_rope: Tensor, kv_cache: Tensor, rope_cache: Tensor) -> Tensor:
    """Checks that the latent parts and the rope parts fit each other, and gives the whole queries."""
    require_ranks(q=(q, 3), q_rope=(q_rope, 3), kv_cache=(kv_cache, 3), rope_cache=(rope_cache, 3))
    if q_rope.shape[:2] != q.shape[:2] or rope_cache.shape[:2] != kv_cache.shape[:2]:
        raise ValueError("q and q_rope may differ only in their last axis, and so may kv_cache and rope_cache")
    if kv_cache.shape[2] != q.shape[2] or rope_cache.shape[2] != q_rope.shape[2]:
        raise ValueError("kv_cache must be as wide as q, and rope_cache as wide as q_rope")
    return torch.cat([q, q_rope], -1)


def _keys_and_values(
    request: PagedRequest, positions: Tensor, kv_cache: Tensor, rope_cache: Tensor
) -> tuple[Tensor, Tensor]:
    """Gives the keys and the values at these positions, as BNSD."""
    latent = request.read(kv_cache, positions)
    keys = torch.cat([latent, request.read(rope_cache, positions)], -1)
    return keys[None, None], latent[None, None]


def mla_requests(
    q: Tensor,
    q_rope: Tensor,
    kv_cache: Tensor,
    rope_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    scale: float,
    *,
    cu_seqlens_q: Tensor | None = None,
) -> Requests:
    """Yields each request of `mla_attention`: its rows of q, and its problem."""
    queries = _joined_queries(q, q_rope, kv_cache, rope_cache)
    for request in requests_in_pages(q, kv_cache.shape[1], block_table, kv_lengths, cu_seqlens_q):
        k, v = _keys_and_values(request, request.positions(), kv_cache, rope_cache)
        yield request.rows, make_problem(heads_first(queries[request.rows]), k, v, scale=scale, causal=True)


def selected_positions(request: PagedRequest, indices: Tensor, block_size: int | None, causal: bool) -> Tensor:
    """Flags the keys that each query of a request attends to, as [queries, keys]."""
    if block_size is None:
        block_size = 1
    if block_size < 1:
        raise ValueError(f"block_size must be at least 1, not {block_size}")
    entries = indices[request.rows].long()
    blocks = -(-request.length // block_size)
    if ((entries < -1) | (entries >= blocks)).any():
        raise ValueError(f"indices must hold -1, or entries below the request's {blocks}")
    # The first column takes the padding.
    is_named = entries.new_zeros((len(entries), 1 + blocks), dtype=torch.bool).scatter_(1, 1 + entries, True)
    positions = request.positions()
    return is_named[:, 1 + positions // block_size] & (positions < request.visible_counts(causal)[:, None])


def sparse_requests(
    q: Tensor,
    q_rope: Tensor,
    kv_cache: Tensor,
    rope_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    indices: Tensor,
    scale: float,
    *,
    cu_seqlens_q: Tensor | None = None,
    block_size: int | None = None,
    causal: bool = True,
    sinks: Tensor | None = None,
) -> Requests:
    """Yields each request of `sparse_attention`: its rows of q, and a problem with the keys that some query selects."""
    queries = _joined_queries(q, q_rope, kv_cache, rope_cache)
    if indices.ndim != 2 or len(indices) != len(q):
        raise ValueError(f"indices must have shape [{len(q)}, K], not {list(indices.shape)}")
    for request in requests_in_pages(q, kv_cache.shape[1], block_table, kv_lengths, cu_seqlens_q):
        is_selected = selected_positions(request, indices, block_size, causal)
        positions = request.positions()[is_selected.any(0)]
        k, v = _keys_and_values(request, positions, kv_cache, rope_cache)
        own_queries = heads_first(queries[request.rows])
        yield request.rows, make_problem(own_queries, k, v, scale=scale, mask=~is_selected[:, positions], sinks=sinks)


def mla_attention(
    q: Tensor,
    q_rope: Tensor,
    kv_cache: Tensor,
    rope_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    scale: float,
    *,
    cu_seqlens_q: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Causal latent attention over two paged caches. All heads share each key, whose latent part is also its value."""
    requests = mla_requests(q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, scale, cu_seqlens_q=cu_seqlens_q)
    return solve_requests(requests, q, kv_cache)


def sparse_attention(
    q: Tensor,
    q_rope: Tensor,
    kv_cache: Tensor,
    rope_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    indices: Tensor,
    scale: float,
    *,
    cu_seqlens_q: Tensor | None = None,
    block_size: int | None = None,
    causal: bool = True,
    sinks: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Latent attention over the visible keys that `indices` names. An entry names a block of keys, and -1 none."""
    requests = sparse_requests(
        q,
        q_rope,
        kv_cache,
        rope_cache,
        block_table,
        kv_lengths,
        indices,
        scale,
        cu_seqlens_q=cu_seqlens_q,
        block_size=block_size,
        causal=causal,
        sinks=sinks,
    )
    return solve_requests(requests, q, kv_cache)
