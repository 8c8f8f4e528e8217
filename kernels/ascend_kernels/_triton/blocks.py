"""Blocks of rows at a fixed stride under a plain range mask, which is what Ascend copies in bulk."""

import inspect
from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl
from torch import Tensor


def kernel(function: Callable[..., None]) -> Any:
    """Like `triton.jit`, but never specialises on sizes and strides, which would cost a compilation for each."""
    parameters = inspect.signature(function).parameters.values()
    return triton.jit(function, do_not_specialize=[p.name for p in parameters if p.annotation is p.empty])


def launch_options(tensor: Tensor) -> dict[str, int]:
    """Turns pipelining off on a GPU, where it overflows shared memory. Ascend complains of the option."""
    return {"num_stages": 1} if tensor.is_cuda else {}


@triton.jit
def load_tile(start, step, count, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = tl.arange(0, ROWS)[:, None]
    columns = tl.arange(0, COLUMNS)[None, :]
    return tl.load(start + rows * step.to(tl.int64) + columns, (rows < count) & (columns < width), other=0)


@triton.jit
def store_tile(start, step, count, width, values):
    rows = tl.arange(0, values.shape[0])[:, None]
    columns = tl.arange(0, values.shape[1])[None, :]
    tl.store(start + rows * step.to(tl.int64) + columns, values, (rows < count) & (columns < width))


@triton.jit
def product(left, right):
    return tl.dot(left.to(right.dtype), right, input_precision="ieee")


@triton.jit
def _block(plane_step, row_step, planes, rows, width, PLANES: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """Gives the offsets and the mask of a block with three axes."""
    plane = tl.arange(0, PLANES)[:, None, None]
    row = tl.arange(0, ROWS)[None, :, None]
    column = tl.arange(0, COLUMNS)[None, None, :]
    offsets = plane * plane_step.to(tl.int64) + row * row_step.to(tl.int64) + column
    return offsets, (plane < planes) & (row < rows) & (column < width)


@triton.jit
def load_block(
    start, plane_step, row_step, planes, rows, width, PLANES: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    offsets, mask = _block(plane_step, row_step, planes, rows, width, PLANES, ROWS, COLUMNS)
    return tl.load(start + offsets, mask, other=0)


@triton.jit
def store_block(start, plane_step, row_step, planes, rows, width, values):
    offsets, mask = _block(plane_step, row_step, planes, rows, width, values.shape[0], values.shape[1], values.shape[2])
    tl.store(start + offsets, values, mask)


def with_unit_stride(tensor: Tensor) -> Tensor:
    """Copies a tensor if the elements of its rows are not adjacent, since Ascend moves only adjacent ones in bulk."""
    if tensor.stride(-1) == 1 or tensor.shape[-1] == 1:
        return tensor.detach()
    return tensor.detach().contiguous()
