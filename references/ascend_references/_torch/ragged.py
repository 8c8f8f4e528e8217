"""Attention over requests of different lengths: packed end to end, or with their keys in pages."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ascend_references._torch.attention import solve, solve_backward
from ascend_references._torch.checks import require_ranks, spans
from ascend_references._torch.pages import requests_in_pages
from ascend_references._torch.problem import Problem, ScoreOptions, Window, make_problem
from ascend_references._torch.softmax import lse_dtype

if TYPE_CHECKING:
    from typing_extensions import Unpack

Requests = Iterator[tuple[slice, Problem]]


def heads_first(tokens: Tensor) -> Tensor:
    """Views the packed tokens of one request as a BNSD batch of one."""
    return tokens.transpose(0, 1)[None]


def tokens_first(request: Tensor) -> Tensor:
    """Undoes `heads_first`."""
    return request[0].transpose(0, 1)


def _request(q: Tensor, k: Tensor, v: Tensor, options: ScoreOptions) -> Problem:
    """Gives the problem of one request, whose tensors are TND."""
    return make_problem(heads_first(q), heads_first(k), heads_first(v), **options)


def varlen_requests(
    q: Tensor, k: Tensor, v: Tensor, cu_seqlens_q: Tensor, cu_seqlens_k: Tensor, **options: "Unpack[ScoreOptions]"
) -> Requests:
    """Yields each request of `varlen_attention`: its rows of q, and its problem."""
    require_ranks(q=(q, 3), k=(k, 3), v=(v, 3))
    if cu_seqlens_q.shape != cu_seqlens_k.shape or len(k) != len(v):
        raise ValueError("cu_seqlens_q and cu_seqlens_k must be equally long, and so must k and v")
    for rows, keys in zip(spans("cu_seqlens_q", cu_seqlens_q, len(q)), spans("cu_seqlens_k", cu_seqlens_k, len(k))):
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
    require_ranks(q=(q, 3), k_cache=(k_cache, 4), v_cache=(v_cache, 4))
    requests = requests_in_pages(q, k_cache.shape[1], block_table, kv_lengths, cu_seqlens_q)
    starts = torch.zeros_like(kv_lengths) if kv_start is None else kv_start
    if starts.shape != kv_lengths.shape:
        raise ValueError(f"kv_start must describe block_table's {len(requests)} requests")
    if (k_scale is None) != (v_scale is None):
        raise ValueError("k_scale and v_scale go together")
    options = ScoreOptions(scale=scale, causal=True, window=window, softcap=softcap, sinks=sinks)
    for request, start in zip(requests, starts.tolist()):
        # Queries are aligned with the last key, so keys can be dropped from the front.
        positions = request.positions(start)
        k = request.read(k_cache, positions)
        v = request.read(v_cache, positions)
        if k_scale is not None and v_scale is not None:
            k = k.double().mul_(k_scale)
            v = v.double().mul_(v_scale)
        yield request.rows, _request(q[request.rows], k, v, options)


def solve_requests(requests: Requests, q: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Solves each request, and packs the results as q is packed."""
    out = q.new_zeros((*q.shape[:2], *v.shape[-1:]))
    lse = q.new_zeros(q.shape[:2], dtype=lse_dtype(q))
    for rows, problem in requests:
        out[rows], lse[rows] = map(tokens_first, solve(problem))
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
    return solve_requests(varlen_requests(q, k, v, cu_seqlens_q, cu_seqlens_k, **options), q, v)


def varlen_attention_backward(
    grad_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
    softcap: float | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `varlen_attention` for q, k and v, from its two results and the gradient of the first."""
    options = ScoreOptions(scale=scale, causal=causal, align=align, window=window, softcap=softcap)
    requests = list(varlen_requests(q, k, v, cu_seqlens_q, cu_seqlens_k, **options))
    shape = (*q.shape[:2], v.shape[2])
    for name, tensor, wanted in (("grad_out", grad_out, shape), ("out", out, shape), ("lse", lse, shape[:2])):
        if tensor.shape != wanted:
            raise ValueError(f"{name} has shape {list(tensor.shape)}, but q and v call for {list(wanted)}")
    dq, dk, dv = (q.new_zeros(tensor.shape) for tensor in (q, k, v))
    for (rows, problem), keys in zip(requests, spans("cu_seqlens_k", cu_seqlens_k, len(k))):
        gradients = solve_backward(problem, heads_first(grad_out[rows]), heads_first(out[rows]), heads_first(lse[rows]))
        dq[rows], dk[keys], dv[keys] = map(tokens_first, gradients)
    return dq, dk, dv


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
    return solve_requests(requests, q, v_cache)
