"""Operators on attention masks, in C++ on the host. In a mask, True hides."""

import torch
from torch import Tensor

from ascend_kernels import _mask
from ascend_kernels._arguments import require_integer, require_tensor


def coarsen_mask(mask: Tensor, splits: int) -> Tensor:
    """Cuts a mask into `splits` x `splits` blocks. A cell of the result is True where its whole block is True."""
    require_tensor("mask", mask, "R, C", [torch.bool])
    if not mask.is_cpu:
        raise ValueError(f"mask must be on the CPU, not on {mask.device}")
    splits = require_integer("splits", splits, lowest=1)
    if mask.shape[0] % splits or mask.shape[1] % splits:
        raise ValueError(f"splits ({splits}) must divide both sides of mask ({list(mask.shape)})")
    grid = torch.empty((splits, splits), dtype=torch.bool, device="cpu")
    _mask.coarsen(mask.numpy(), grid.numpy())
    return grid
