"""Softmax with its log-sum-exp: one pass over each row for its peak and sum, and one to write it."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._operands import check_softmax
from ascend_kernels._triton.cores import one_program_per_core

_TILE = 4096
# Ascend pads each element of a strided row to 32 bytes on chip.
_STRIDED_TILE = 1024


@triton.jit
def _load_scores(row_starts, row_live, first, width, stride, COLUMNS: tl.constexpr):
    columns = first + tl.arange(0, COLUMNS)
    live = row_live[:, None] & (columns < width)[None, :]
    return tl.load(row_starts + columns[None, :] * stride, live, other=-float("inf")).to(tl.float32)


@triton.jit(do_not_specialize=["height", "width", "row_stride"])
def _softmax_kernel(x, out, lse, height, width, row_stride, column_stride, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    width = width.to(tl.int64)
    for top in range(tl.program_id(0).to(tl.int64) * ROWS, height, tl.num_programs(0) * ROWS):
        rows = top + tl.arange(0, ROWS)
        row_live = rows < height
        row_starts = x + rows[:, None] * row_stride
        peak = tl.full([ROWS], -float("inf"), tl.float32)
        shift = tl.zeros([ROWS], tl.float32)
        total = tl.zeros([ROWS], tl.float32)
        for first in range(0, width, COLUMNS):
            scores = _load_scores(row_starts, row_live, first, width, column_stride, COLUMNS)
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            # Until a row has a finite score, subtracting its peak would give NaN.
            shift = tl.where(new_peak == -float("inf"), 0.0, new_peak)
            total = total * tl.exp(peak - shift) + tl.sum(tl.exp(scores - shift[:, None]), 1)
            peak = new_peak
        tl.store(lse + rows, shift + tl.log(total), row_live)
        divisor = tl.where(total == 0, 1.0, total)
        for first in range(0, width, COLUMNS):
            scores = _load_scores(row_starts, row_live, first, width, column_stride, COLUMNS)
            columns = first + tl.arange(0, COLUMNS)
            live = row_live[:, None] & (columns < width)[None, :]
            tl.store(
                out + rows[:, None] * width + columns[None, :], tl.exp(scores - shift[:, None]) / divisor[:, None], live
            )


def softmax_lse(x: Tensor) -> tuple[Tensor, Tensor]:
    """Softmax over the last axis, and its natural log-sum-exp. A row that is empty or all -inf gives 0 and -inf."""
    check_softmax(x)
    out = x.new_empty(x.shape)
    lse = x.new_empty((*x.shape[:-1], 1), dtype=torch.float32)
    if x.numel() == 0:
        return out, lse.fill_(-torch.inf)
    matrix = x.reshape(-1, x.shape[-1])
    height, width = matrix.shape
    tile = _TILE if matrix.stride(1) == 1 else _STRIDED_TILE
    columns = next((size for size in (16, 128, 1024) if width <= size), tile)
    rows = tile // columns
    with one_program_per_core(x, triton.cdiv(height, rows)) as grid:
        _softmax_kernel[grid](matrix, out, lse, height, width, *matrix.stride(), ROWS=rows, COLUMNS=columns)
    return out, lse
