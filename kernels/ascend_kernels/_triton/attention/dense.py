"""Attention over padded batches."""

import torch
from torch import Tensor

from ascend_kernels._triton.attention.arguments import Window, as_bnsd, dense_views, mask_and_bias, scoring
from ascend_kernels._triton.attention.forward import WIDEST, attend


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    mask: Tensor | None = None,
    bias: Tensor | None = None,
    layout: str = "BNSD",
    heads: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Attention over padded batches, and the natural log-sum-exp of its scores. In `mask`, True hides."""
    queries, keys, values = inputs = dense_views(q, k, v, layout, heads, WIDEST)
    rules = scoring(queries, scale, causal, align, window, softcap)
    extras = mask_and_bias(mask, bias, queries, keys.shape[2])
    out = q.new_empty((*q.shape[:-1], q.shape[-1] // queries.shape[3] * values.shape[3]))
    lse = q.new_empty(queries.shape[:3], dtype=torch.float32)
    attend(inputs, as_bnsd("out", out, layout, queries.shape[1]), lse, rules, sinks, mask_and_bias=extras)
    return out, lse
