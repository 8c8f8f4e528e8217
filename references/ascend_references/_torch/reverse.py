"""The reversal of the first steps of each sequence."""

import torch
from torch import Tensor


def reverse_by_length(values: Tensor, lengths: Tensor) -> Tensor:
    """Reverses the first `lengths[b]` steps of each sequence and copies the rest."""
    if values.ndim != 3 or lengths.shape != values.shape[:1]:
        raise ValueError(
            f"values must be [B, S, D] and lengths [B], not {list(values.shape)} and {list(lengths.shape)}"
        )
    if ((lengths < 0) | (lengths > values.shape[1])).any():
        raise ValueError(f"lengths must lie in 0..{values.shape[1]}")
    steps = torch.arange(values.shape[1], device=values.device)
    ends = lengths.long()[:, None]
    sources = torch.where(steps < ends, ends - 1 - steps, steps)
    return values[torch.arange(len(values), device=values.device)[:, None], sources]
