"""The sizes of rounding errors, and the limits on a loose bound. The operators build their bounds from these."""

import math

import torch
from torch import Tensor

FP32_ROUNDOFF = 2.0**-24
# With fewer different values, all of a result may be small by chance.
_ENOUGH_VALUES = 32
_SAMPLED_VALUES = 4096


def roundoff(dtype: torch.dtype) -> float:
    return torch.finfo(dtype).eps / 2


def sum_error(terms: int) -> float:
    """Relative to the sum of sizes. Matrix units truncate, so a part of it grows with every few terms."""
    return FP32_ROUNDOFF * (16 + math.sqrt(terms) + terms / 4)


def underflow(dtype: torch.dtype) -> float:
    return roundoff(dtype) * torch.finfo(dtype).tiny + torch.finfo(torch.float32).tiny


def size_of(values: Tensor) -> Tensor:
    """Gives absolute values, with 0 for infinities."""
    return values.abs().nan_to_num_(posinf=0)


def root_mean_square(sizes: Tensor) -> float:
    return float(sizes.square().mean().sqrt()) if sizes.numel() else 0.0


def cap_loose_bound(tight: Tensor, loose: Tensor, size: Tensor, share: float = 0.5) -> Tensor:
    """Limits a loose bound so that a gross error is outside it, whatever rounding caused that error.

    An error is gross if it exceeds the tight bound by more than `share` of the element's natural `size`.
    """
    return torch.minimum(loose, tight + share * size)


def cap_by_values(tight: Tensor, loose: Tensor, value: Tensor) -> Tensor:
    """Like `cap_loose_bound`, for a result whose natural size is known only from its own values."""
    sizes = size_of(value)
    step = sizes.numel() // _SAMPLED_VALUES + 1
    if len(sizes.flatten()[::step].unique()) < _ENOUGH_VALUES:
        return loose
    return cap_loose_bound(tight, loose, sizes.clamp(min=root_mean_square(sizes)))
