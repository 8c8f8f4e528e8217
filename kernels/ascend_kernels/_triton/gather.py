"""Gathers rows of a table, with a default for negative indices."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._operands import check_gather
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


def gather(table: Tensor, indices: Tensor, default: float) -> Tensor:
    """The rows of `table` that `indices` name. Every negative index gives a row of `default`."""
    check_gather(table, indices, default)
    bits = int(as_bits(torch.tensor(default, dtype=table.dtype, device="cpu")))
    out = table.new_empty((len(indices), table.shape[1]))
    if out.numel():
        with one_program_per_core(table, len(out)) as grid:
            sizes = (*out.shape, indices.stride(0), *table.stride())
            _gather_kernel[grid](as_bits(table), indices, as_bits(out), bits, *sizes, COLUMNS=tile_width(table))
    return out
