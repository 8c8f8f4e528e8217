"""The work that attention needs, for turning a time into TOPS and TB/s."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ascend_references._torch.attention import dense_problem
from ascend_references._torch.problem import Problem, Window
from ascend_references._torch.ragged import varlen_requests

_LSE_BYTES = 4


@dataclass(frozen=True, kw_only=True)
class AttentionCost:
    """`operations` counts a multiply and an add as two, in the matrix products alone. Each tensor moves once."""

    operations: int
    bytes_read: int
    bytes_written: int


def _visible_pairs(problem: Problem) -> int:
    """Counts the pairs of a query and a key within the band, over all heads."""
    rows = np.arange(problem.q.shape[2])
    first, end = (np.clip(rows + edge, 0, problem.k.shape[2]) for edge in (problem.band[0], problem.band[1] + 1))
    return int((end - first).sum()) * problem.q.shape[0] * problem.q.shape[1]


def attention_cost(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    layout: str = "BNSD",
    heads: int | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
    cu_seqlens_q: Tensor | None = None,
    cu_seqlens_k: Tensor | None = None,
    backward: bool = False,
) -> AttentionCost:
    """Counts the query-key pairs that are visible. Only shapes and dtypes are read, so meta tensors will do.

    `layout` is BNSD, BSND, BSH, SBH (both with `heads`) or TND, which is one sequence unless the cumulative lengths
    are given. The result has q's dtype. `backward` counts the backward pass, which recomputes the scores.
    """
    if (cu_seqlens_q is None) != (cu_seqlens_k is None) or (cu_seqlens_q is not None and layout != "TND"):
        raise ValueError("cu_seqlens_q and cu_seqlens_k go together, and only with layout TND")
    if cu_seqlens_q is not None and cu_seqlens_k is not None:
        requests = varlen_requests(q, k, v, cu_seqlens_q, cu_seqlens_k, causal=causal, align=align, window=window)
        problems = [problem for _, problem in requests]
    else:
        if layout == "TND":
            q, k, v = (tensor[None] for tensor in (q, k, v))
            layout = "BSND"
        problems = [dense_problem(q, k, v, layout=layout, heads=heads, causal=causal, align=align, window=window)]
    operations = 0
    out_bytes = 0
    lse_bytes = 0
    for problem in problems:
        width = problem.q.shape[3]
        value_width = problem.v.shape[3]
        # Forward has the products q·k and p·v. Backward has q·k, dq and dk, and then dp and dv.
        products_width = 3 * width + 2 * value_width if backward else width + value_width
        operations += 2 * _visible_pairs(problem) * products_width
        rows = problem.q.shape[:3].numel()
        out_bytes += rows * value_width * q.element_size()
        lse_bytes += rows * _LSE_BYTES
    input_bytes = sum(tensor.numel() * tensor.element_size() for tensor in (q, k, v))
    if backward:
        bytes_read = input_bytes + 2 * out_bytes + lse_bytes
        return AttentionCost(operations=operations, bytes_read=bytes_read, bytes_written=input_bytes)
    return AttentionCost(operations=operations, bytes_read=input_bytes, bytes_written=out_bytes + lse_bytes)
