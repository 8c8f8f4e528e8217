"""Attention over requests of different lengths: packed end to end, or with their keys in pages."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ascend_references._torch.attention import solve
from ascend_references._torch.problem import Problem, ScoreOptions, Window, make_problem
from ascend_references._torch.softmax import lse_dtype

if TYPE_CHECKING:
    from typing_extensions import Unpack

Requests = Iterator[tuple[slice, Problem]]


def _spans(name: str, cumulative: Tensor, total: int) -> list[slice]:
    """Checks cumulative lengths, and gives the tokens of each request."""
    ends = cumulative.tolist()
    if cumulative.ndim != 1 or ends[:1] != [0] or ends[-1] != total or ends != sorted(ends):
        raise ValueError(f"{name} must rise from 0 to the number of tokens, {total}")
    return [slice(*pair) for pair in itertools.pairwise(ends)]


def _require_ranks(**tensors: tuple[Tensor, int]) -> None:
    for name, (tensor, rank) in tensors.items():
        if tensor.ndim != rank:
            raise ValueError(f"{name} must have {rank} axes, not shape {list(tensor.shape)}")


def _request(q: Tensor, k: Tensor, v: Tensor, options: ScoreOptions) -> Problem:
    """Gives the problem of one request, whose tensors are TND."""
    return make_problem(*(tokens.transpose(0, 1)[None] for tokens in (q, k, v)), **options)


def varlen_requests(
    q: Tensor, k: Tensor, v: Tensor, cu_seqlens_q: Tensor, cu_seqlens_k: Tensor, **options: "Unpack[ScoreOptions]"
) -> Requests:
    """Yields each request of `varlen_attention`: its rows of q, and its problem."""
    _require_ranks(q=(q, 3), k=(k, 3), v=(v, 3))
    if cu_seqlens_q.shape != cu_seqlens_k.shape or len(k) != len(v):
        raise ValueError("cu_seqlens_q and cu_seqlens_k must be equally long, and so must k and v")
    for rows, keys in zip(_spans("cu_seqlens_q", cu_seqlens_q, len(q)), _spans("cu_seqlens_k", cu_seqlens_k, len(k))):
        yield rows, _request(q[rows], k[keys], v[keys], options)


def paged_requests(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    *,
    cu_seqlens_q: Tensor | None = None,
    kv_start: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    scale: float | None = None,
    window: Window = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
) -> Requests:
    """Yields each request of `paged_attention`: its rows of q, and its problem with the keys taken out of the cache."""
    _require_ranks(q=(q, 3), k_cache=(k_cache, 4), v_cache=(v_cache, 4), block_table=(block_table, 2))
    pages, page_size = k_cache.shape[:2]
    batch = len(block_table)
    if cu_seqlens_q is None:
        cu_seqlens_q = torch.arange(len(q) + 1)
    query_rows = _spans("cu_seqlens_q", cu_seqlens_q, len(q))
    starts = torch.zeros_like(kv_lengths) if kv_start is None else kv_start
    if not (len(query_rows),) == kv_lengths.shape == starts.shape == (batch,):
        raise ValueError(f"q, cu_seqlens_q, kv_lengths and kv_start must each describe block_table's {batch} requests")
    if (k_scale is None) != (v_scale is None):
        raise ValueError("k_scale and v_scale go together")
    options = ScoreOptions(scale=scale, causal=True, window=window, softcap=softcap, sinks=sinks)
    for rows, table, length, start in zip(query_rows, block_table, kv_lengths.tolist(), starts.tolist()):
        if not 0 <= length <= len(table) * page_size:
            raise ValueError(f"kv_lengths holds {length}, but block_table has room for {len(table) * page_size}")
        # Queries are aligned with the last key, so keys can be dropped from the front.
        positions = torch.arange(min(max(start, 0), length), length, device=table.device)
        page = table[positions // page_size].long()
        slot = positions % page_size
        if ((page < 0) | (page >= pages)).any():
            raise ValueError(f"block_table names a page outside the cache's {pages}")
        k = k_cache[page, slot]
        v = v_cache[page, slot]
        if k_scale is not None and v_scale is not None:
            k = k.double().mul_(k_scale)
            v = v.double().mul_(v_scale)
        yield rows, _request(q[rows], k, v, options)


def _solve_all(requests: Requests, q: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Solves each request, and packs the results as q is packed."""
    out = q.new_zeros((*q.shape[:2], *v.shape[-1:]))
    lse = q.new_zeros(q.shape[:2], dtype=lse_dtype(q))
    for rows, problem in requests:
        out[rows], lse[rows] = (result[0].transpose(0, 1) for result in solve(problem))
    return out, lse


def varlen_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Attention over sequences that are packed end to end. The cumulative lengths begin with 0."""
    options = ScoreOptions(scale=scale, causal=causal, align=align, window=window, softcap=softcap, sinks=sinks)
    return _solve_all(varlen_requests(q, k, v, cu_seqlens_q, cu_seqlens_k, **options), q, v)


def paged_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    *,
    scale: float | None = None,
    cu_seqlens_q: Tensor | None = None,
    window: Window = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    kv_start: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Causal attention over a paged cache, aligned with each request's last key. It decodes one token for each
    request unless `cu_seqlens_q` is given. Table entries and slots past a request's length may hold anything.
    """
    requests = paged_requests(
        q,
        k_cache,
        v_cache,
        block_table,
        kv_lengths,
        cu_seqlens_q=cu_seqlens_q,
        kv_start=kv_start,
        k_scale=k_scale,
        v_scale=v_scale,
        scale=scale,
        window=window,
        softcap=softcap,
        sinks=sinks,
    )
    return _solve_all(requests, q, v_cache)
