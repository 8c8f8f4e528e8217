"""torch_npu's forms of masks and statistics."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

Window = tuple[int, int] | None
UNLIMITED = 2**31 - 1
_PATTERN_SIDE = 2048
_DENSE, _TOP_LEFT, _BOTTOM_RIGHT, _BAND = 1, 2, 3, 4
# Asks for rows that a dense mask hides entirely to give zeros.
_FIX_EMPTY_ROWS = 2


@functools.cache
def _pattern_on(device: str) -> Tensor:
    """The triangle that the sparse modes sample. It is kept, since copying it to the device blocks the stream."""
    # A tensor from inference mode could not be saved for a later backward pass.
    with torch.inference_mode(False):
        return torch.ones(_PATTERN_SIDE, _PATTERN_SIDE, dtype=torch.bool, device="cpu").triu(1).to(device)


class Masking(NamedTuple):
    atten_mask: Tensor | None = None
    sparse_mode: int = 0
    left: int = UNLIMITED
    right: int = UNLIMITED
    inner_precise: int = 0


class Band(NamedTuple):
    causal: bool
    align: str
    window: Window

    @property
    def is_open(self) -> bool:
        return not self.causal and self.window is None

    def sparse(self, like: Tensor) -> Masking:
        """The sparse modes sample one fixed triangle, whatever the lengths. Their band is anchored bottom-right."""
        if self.is_open:
            return Masking()
        pattern = _pattern_on(str(like.device))
        if self.window is None:
            return Masking(pattern, _TOP_LEFT if self.align == "top_left" else _BOTTOM_RIGHT)
        return Masking(
            pattern, _BAND, min(self.window[0], UNLIMITED), 0 if self.causal else min(self.window[1], UNLIMITED)
        )

    def dense(self, mask: Tensor | None, shape: tuple[int, int, int, int], like: Tensor) -> Masking:
        """Spells the band out as a mask. It is built on the device, so the host does not wait for a copy."""
        distance = torch.arange(shape[3], device=like.device) - torch.arange(shape[2], device=like.device)[:, None]
        distance -= 0 if self.align == "top_left" else shape[3] - shape[2]
        left, right = self.window or (UNLIMITED, UNLIMITED)
        hidden = (distance < -left) | (distance > (0 if self.causal else right))
        hidden = hidden if mask is None else hidden | mask
        return Masking(hidden.expand(shape).contiguous(), _DENSE, inner_precise=_FIX_EMPTY_ROWS)

    def is_sparse(self, queries: int, keys: int) -> bool:
        """Whether a sparse mode says it, with no doubt about rows that see nothing."""
        return self.window is None or queries == keys or (self.align == "bottom_right" and queries < keys)


class Sizes(NamedTuple):
    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    width: int
    value_width: int


def sizes_of(q: Tensor, k: Tensor, v: Tensor, layout: str, heads: int | None) -> Sizes:
    if not q.ndim == k.ndim == v.ndim == len(layout) or ("H" in layout and not heads):
        raise ValueError(f"q, k and v must have the axes {layout}, and BSH and SBH need heads")
    heads = q.shape[layout.index("N")] if "N" in layout else heads or 0
    width = q.shape[-1] if "N" in layout else q.shape[-1] // heads
    kv_heads = k.shape[layout.index("N")] if "N" in layout else k.shape[-1] // width
    lengths = (tensor.shape[layout.index("S")] for tensor in (q, k))
    value_width = v.shape[-1] if "N" in layout else v.shape[-1] // kv_heads
    return Sizes(q.shape[layout.index("B")], heads, kv_heads, next(lengths), next(lengths), width, value_width)


def our_lse(lse: Tensor) -> Tensor:
    """The vendor's kernels mark a row that sees nothing with +inf, -inf or about -3.4e38."""
    return lse.masked_fill((lse <= -1e38) | (lse == torch.inf), -torch.inf)


def lse_of(peak: Tensor, total: Tensor) -> Tensor:
    """Each holds eight copies of its value."""
    return our_lse(peak[..., 0] + total[..., 0].log())


def statistics_of(lse: Tensor) -> dict[str, Tensor]:
    """Any peak will do whose sum matches it."""
    copies, largest = lse[..., None].expand(*lse.shape, 8).contiguous(), torch.finfo(torch.float32).max
    total = torch.ones_like(copies).masked_fill(copies == -torch.inf, largest)
    return {"softmax_max": copies.clamp(min=-largest), "softmax_sum": total}
