"""Gathers rows of a table, with a default for negative indices."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import FLOATS, INDICES, require_between, require_tensor
from ascend_kernels._triton.cores import one_program_per_core
from ascend_kernels._triton.rows import as_bits, copy_row, tile_width


@triton.jit(do_not_specialize=["default", "count", "width", "index_stride", "row_stride"])
def _gather_kernel(
    table, indices, out, default, count, width, index_stride, row_stride, column_stride, COLUMNS: tl.constexpr
):
    for row in range(tl.program_id(0).to(tl.int64), count, tl.num_programs(0)):
        index = tl.load(indices + row * index_stride).to(tl.int64)
        target = out + row * width
        # A branch, not a mask: Ascend reads masked-off lanes of a load through a computed address.
        if index >= 0:
            copy_row(table + index * row_stride, column_stride, target, width, COLUMNS)
        else:
            for first in range(0, width.to(tl.int64), COLUMNS):
                columns = first + tl.arange(0, COLUMNS)
                tl.store(target + columns, default.to(out.dtype.element_ty), columns < width)


def _bits_of(default: float, dtype: torch.dtype) -> int:
    """Checks that the table's dtype can hold `default`, and gives its bits as an integer."""
    if not isinstance(default, (int, float)):
        raise TypeError(f"default must be a number, not {type(default).__name__}")
    if dtype.is_floating_point:
        fits = abs(default) <= torch.finfo(dtype).max or not math.isfinite(default)
    else:
        fits = torch.iinfo(dtype).min <= default <= torch.iinfo(dtype).max and default == int(default)
    if not fits:
        raise ValueError(f"default ({default}) is not a value of the table's dtype, {dtype}")
    return int(as_bits(torch.tensor(default, dtype=dtype, device="cpu")))


def gather(table: Tensor, indices: Tensor, default: float) -> Tensor:
    """The rows of `table` that `indices` name. Every negative index gives a row of `default`."""
    require_tensor("table", table, "R, C", (*FLOATS, torch.int8, *INDICES))
    require_tensor("indices", indices, "M", INDICES, beside=table)
    bits = _bits_of(default, table.dtype)
    require_between("indices", indices, None, len(table) - 1)
    out = table.new_empty((len(indices), table.shape[1]))
    if out.numel():
        with one_program_per_core(table, len(out)) as grid:
            sizes = (*out.shape, indices.stride(0), *table.stride())
            _gather_kernel[grid](as_bits(table), indices, as_bits(out), bits, *sizes, COLUMNS=tile_width(table))
    return out
