"""torch_npu's forms of masks and statistics."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

Window = tuple[int, int] | None
UNLIMITED = 2**31 - 1
_PATTERN_SIDE = 2048
# The values of sparse_mode.
_DENSE = 1
_TOP_LEFT = 2
_BOTTOM_RIGHT = 3
_BAND = 4
# Asks for rows that a dense mask hides entirely to give zeros.
_FIX_EMPTY_ROWS = 2


@functools.cache
def _pattern_on(device: str) -> Tensor:
    """The triangle that the sparse modes sample. It is kept, since copying it to the device blocks the stream."""
    # A tensor from inference mode could not be saved for a later backward pass.
    with torch.inference_mode(False):
        return torch.ones(_PATTERN_SIDE, _PATTERN_SIDE, dtype=torch.bool, device="cpu").triu(1).to(device)


class Masking(NamedTuple):
    """The vendor's arguments that say which keys are hidden."""

    atten_mask: Tensor | None = None
    sparse_mode: int = 0
    left: int = UNLIMITED
    right: int = UNLIMITED
    inner_precise: int = 0


class Band(NamedTuple):
    """The suite's arguments that limit a query to the keys near its diagonal."""

    causal: bool
    align: str
    window: Window

    @property
    def is_open(self) -> bool:
        return not self.causal and self.window is None

    def sparse(self, like: Tensor) -> Masking:
        """Gives the band as a sparse mode. Those sample one fixed triangle, and anchor a window bottom-right."""
        if self.is_open:
            return Masking()
        pattern = _pattern_on(str(like.device))
        if self.window is None:
            return Masking(pattern, _TOP_LEFT if self.align == "top_left" else _BOTTOM_RIGHT)
        left, right = self.window
        if self.causal:
            right = 0
        return Masking(pattern, _BAND, min(left, UNLIMITED), min(right, UNLIMITED))

    def dense(self, mask: Tensor | None, shape: tuple[int, int, int, int], like: Tensor) -> Masking:
        """Spells the band out as a mask. It is built on the device, so the host does not wait for a copy."""
        _, _, queries, keys = shape
        distance = torch.arange(keys, device=like.device) - torch.arange(queries, device=like.device)[:, None]
        if self.align != "top_left":
            distance -= keys - queries
        left, right = self.window or (UNLIMITED, UNLIMITED)
        hidden = (distance < -left) | (distance > (0 if self.causal else right))
        if mask is not None:
            hidden = hidden | mask
        return Masking(hidden.expand(shape).contiguous(), _DENSE, inner_precise=_FIX_EMPTY_ROWS)

    def is_sparse(self, queries: int, keys: int) -> bool:
        """Says whether a sparse mode can express the band, with no doubt about rows that see nothing."""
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
    """Reads attention's sizes from q, k and v in any padded layout."""
    if not q.ndim == k.ndim == v.ndim == len(layout) or ("H" in layout and not heads):
        raise ValueError(f"q, k and v must have the axes {layout}, and BSH and SBH need heads")
    if "N" in layout:
        heads = q.shape[layout.index("N")]
        kv_heads = k.shape[layout.index("N")]
        width = q.shape[-1]
        value_width = v.shape[-1]
    else:
        heads = heads or 0
        width = q.shape[-1] // heads
        kv_heads = k.shape[-1] // width
        value_width = v.shape[-1] // kv_heads
    batch = q.shape[layout.index("B")]
    queries = q.shape[layout.index("S")]
    keys = k.shape[layout.index("S")]
    return Sizes(batch, heads, kv_heads, queries, keys, width, value_width)


def our_lse(lse: Tensor) -> Tensor:
    """Gives -inf for a row that sees nothing. The vendor's kernels mark it with +inf, -inf or about -3.4e38."""
    return lse.masked_fill((lse <= -1e38) | (lse == torch.inf), -torch.inf)


def lse_of(peak: Tensor, total: Tensor) -> Tensor:
    """Gives the LSE from the vendor's softmax_max and softmax_sum. Each holds eight copies of its value."""
    return our_lse(peak[..., 0] + total[..., 0].log())


def statistics_of(lse: Tensor) -> dict[str, Tensor]:
    """Gives a softmax_max and a softmax_sum for an LSE. Any peak will do whose sum matches it."""
    copies = lse[..., None].expand(*lse.shape, 8).contiguous()
    largest = torch.finfo(torch.float32).max
    total = torch.ones_like(copies).masked_fill(copies == -torch.inf, largest)
    return {"softmax_max": copies.clamp(min=-largest), "softmax_sum": total}
