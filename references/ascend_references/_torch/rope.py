"""Rotary position embedding."""

import torch
from torch import Tensor

_STYLES = "half", "interleaved", "interleaved_to_half"


def rope(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor,
    *,
    style: str = "half",
    start: int | None = None,
    inverse: bool = False,
) -> Tensor:
    """Rotates pairs of columns by the row of `cos` and `sin` at each token's position, and copies the others."""
    if style not in _STYLES:
        raise ValueError(f"style must be one of {', '.join(_STYLES)}, not {style!r}")
    if x.ndim != 3 or positions.shape != x.shape[:1]:
        raise ValueError(f"x must be [T, H, D] and positions [T], not {list(x.shape)} and {list(positions.shape)}")
    if cos.ndim != 2 or cos.shape != sin.shape:
        raise ValueError(f"cos and sin must both be [P, R/2], not {list(cos.shape)} and {list(sin.shape)}")
    start = start or 0
    end = start + 2 * cos.shape[1]
    if not 0 <= start < end <= x.shape[2]:
        raise ValueError(f"start and cos name the columns from {start} to {end}, but x has {x.shape[2]}")
    if ((positions < 0) | (positions >= len(cos))).any():
        raise ValueError(f"positions must lie in 0..{len(cos) - 1}")
    cosines = cos[positions.long(), None].double()
    sines = sin[positions.long(), None].double()
    if inverse:
        sines = -sines
    pairs = x[..., start:end].double()
    first, second = pairs.chunk(2, -1) if style == "half" else (pairs[..., ::2], pairs[..., 1::2])
    turned = [first * cosines - second * sines, second * cosines + first * sines]
    rotated = torch.stack(turned, -1 if style == "interleaved" else -2).flatten(-2)
    return torch.cat([x[..., :start], rotated.to(x.dtype), x[..., end:]], -1)
