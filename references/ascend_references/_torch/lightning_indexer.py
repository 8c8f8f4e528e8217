"""Chooses the keys that sparse attention reads."""

import torch
from torch import Tensor

from ascend_references._torch.checks import require_ranks
from ascend_references._torch.pages import requests_in_pages


def lightning_indexer(
    q: Tensor,
    k_cache: Tensor,
    weights: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    top_k: int,
    *,
    cu_seqlens_q: Tensor | None = None,
    causal: bool = True,
) -> Tensor:
    """The positions of each query's best visible keys, best first, and then -1.

    A key scores the sum over the heads of weight times max(0, q·k). Of equal keys, the reference takes the earlier.
    """
    require_ranks(q=(q, 3), k_cache=(k_cache, 3))
    if k_cache.shape[2] != q.shape[2]:
        raise ValueError(f"q has head size {q.shape[2]}, but k_cache has {k_cache.shape[2]}")
    if weights.shape != q.shape[:2]:
        raise ValueError(f"weights must have shape {list(q.shape[:2])}, not {list(weights.shape)}")
    if top_k < 1:
        raise ValueError(f"top_k must be at least 1, not {top_k}")
    indices = q.new_full((len(q), top_k), -1, dtype=torch.int32)
    for request in requests_in_pages(q, k_cache.shape[1], block_table, kv_lengths, cu_seqlens_q):
        keys = request.read(k_cache, request.positions()).double()
        for token, count in enumerate(request.visible_counts(causal).tolist(), request.rows.start):
            scores = (keys[:count] @ q[token].double().T).relu() @ weights[token].double()
            best = scores.argsort(descending=True, stable=True)[:top_k]
            indices[token, : len(best)] = best
    return indices
