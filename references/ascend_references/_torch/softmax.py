"""Softmax with its log-sum-exp."""

import torch
from torch import Tensor


def lse_dtype(values: Tensor) -> torch.dtype:
    """Gives the dtype of statistics: fp32, unless the values are in fp64."""
    return torch.float64 if values.dtype == torch.float64 else torch.float32


def softmax_lse(x: Tensor) -> tuple[Tensor, Tensor]:
    """Softmax over the last axis, and its natural log-sum-exp. A row that is empty or all -inf gives 0 and -inf."""
    if x.ndim == 0:
        raise ValueError("x must have at least one axis")
    scores = x.double()
    peak = scores.amax(-1, keepdim=True) if x.shape[-1] else scores.new_zeros((*x.shape[:-1], 1))
    peak = peak.masked_fill(peak == -torch.inf, 0).detach()
    weights = (scores - peak).exp()
    total = weights.sum(-1, keepdim=True)
    out = weights / total.masked_fill(total == 0, 1)
    return out.to(x.dtype), (peak + total.log()).to(lse_dtype(x))
