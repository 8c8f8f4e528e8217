"""Reverses the start of each sequence."""

import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._operands import check_reverse
from ascend_kernels._triton.cores import one_program_per_core
from ascend_kernels._triton.rows import as_bits, copy_row, tile_width


@triton.jit(do_not_specialize=["count", "steps", "width", "length_stride", "batch_stride", "step_stride"])
def _reverse_kernel(
    values,
    lengths,
    out,
    count,
    steps,
    width,
    length_stride,
    batch_stride,
    step_stride,
    column_stride,
    COLUMNS: tl.constexpr,
):
    for row in range(tl.program_id(0).to(tl.int64), count, tl.num_programs(0)):
        sequence = row // steps
        step = row - sequence * steps
        length = tl.load(lengths + sequence * length_stride).to(tl.int64)
        source = tl.where(step < length, length - 1 - step, step)
        copy_row(
            values + sequence * batch_stride + source * step_stride, column_stride, out + row * width, width, COLUMNS
        )


def reverse_by_length(values: Tensor, lengths: Tensor) -> Tensor:
    """Reverses the first `lengths[b]` steps of each sequence and copies the rest."""
    check_reverse(values, lengths)
    batch, steps, width = values.shape
    out = values.new_empty(values.shape)
    if out.numel():
        with one_program_per_core(values, batch * steps) as grid:
            sizes = (batch * steps, steps, width, lengths.stride(0), *values.stride())
            _reverse_kernel[grid](as_bits(values), lengths, as_bits(out), *sizes, COLUMNS=tile_width(values))
    return out
