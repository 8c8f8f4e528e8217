"""What mHC's two passes share. The gates of a token are n for pre, n for post and n * n for res."""

import triton
import triton.language as tl
from torch import Tensor

# Tokens and columns in a tile.
TILES = {"ROWS": 16, "COLUMNS": 64}


def dense(*tensors: Tensor | None) -> list[Tensor | None]:
    """Gives the tensors contiguous, and leaves None as it is."""
    return [None if tensor is None else tensor.detach().contiguous() for tensor in tensors]


@triton.jit
def load_row(start, count, COLUMNS: tl.constexpr):
    columns = tl.arange(0, COLUMNS)
    return tl.load(start + columns, columns < count, other=0)[None, :]


@triton.jit
def weighted(values, gamma, at, count):
    if gamma is not None:
        values *= load_row(gamma + at, count, values.shape[1])
    return values


@triton.jit
def is_column(index, COLUMNS: tl.constexpr):
    """Ascend's vector unit compares only floats."""
    return tl.arange(0, COLUMNS).to(tl.float32)[None, :] == tl.cast(index, tl.float32)
