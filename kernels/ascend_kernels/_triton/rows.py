"""What the operators that move whole rows share."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_SAME_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_TILE_BYTES = 32 * 1024
# Ascend pads each element of a strided row to 32 bytes on chip.
_STRIDED_TILE = 1024


def as_bits(tensor: Tensor) -> Tensor:
    """Views a tensor as integers. Moving those keeps every bit, and needs one kernel for each element size."""
    return tensor.detach().view(_SAME_SIZE[tensor.element_size()])


def tile_width(source: Tensor) -> int:
    """Gives the number of columns to copy at a time."""
    largest = _TILE_BYTES // source.element_size() if source.stride(-1) == 1 else _STRIDED_TILE
    return next((size for size in (64, 1024) if source.shape[-1] <= size), largest)


@triton.jit
def copy_row(source, stride, target, width, COLUMNS: tl.constexpr):
    for first in range(0, width.to(tl.int64), COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        live = columns < width
        tl.store(target + columns, tl.load(source + columns * stride, live), live)
