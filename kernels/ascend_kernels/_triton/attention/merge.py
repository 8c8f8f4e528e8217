"""Joins attention over parts of the keys, by their log-sum-exps."""

import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._operands import check_merge
from ascend_kernels._triton.attention.tiles import finite_or_zero
from ascend_kernels._triton.blocks import kernel, load_tile, store_tile
from ascend_kernels._triton.cores import one_program_per_core

_TILE = 4096


@kernel
def _merge_kernel(outs, lses, out, lse, parts, height, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    height = height.to(tl.int64)
    for top in range(tl.program_id(0).to(tl.int64) * ROWS, height, tl.num_programs(0) * ROWS):
        rows = top + tl.arange(0, ROWS)
        live = rows < height
        count = tl.minimum(height - top, ROWS).to(tl.int32)
        peak = tl.full([ROWS], -float("inf"), tl.float32)
        for part in range(parts):
            peak = tl.maximum(peak, tl.load(lses + part * height + rows, live, other=0))
        shift = finite_or_zero(peak)
        total = tl.zeros([ROWS], tl.float32)
        for part in range(parts):
            total += tl.exp(tl.load(lses + part * height + rows, live, other=0) - shift)
        tl.store(lse + rows, shift + tl.log(total), live)
        divisor = tl.where(total == 0, 1.0, total)
        for first in range(0, width, COLUMNS):
            sums = tl.zeros([ROWS, COLUMNS], tl.float32)
            for part in range(parts):
                logits = tl.load(lses + part * height + rows, live, other=0)[:, None]
                tile = load_tile(
                    outs + (part * height + top) * width + first, width, count, width - first, ROWS, COLUMNS
                )
                # An empty part may hold NaN, which a weight of 0 would not remove.
                sums += tl.where(logits == -float("inf"), 0.0, tl.exp(logits - shift[:, None]) * tile.to(tl.float32))
            store_tile(out + top * width + first, width, count, width - first, sums / divisor[:, None])


def merge_into(outs: Tensor, lses: Tensor, out: Tensor, lse: Tensor) -> None:
    """Launches the merge, which writes `out` and `lse`. All four tensors must be contiguous."""
    columns = 64 if outs.shape[3] <= 64 else 256
    rows = _TILE // columns
    with one_program_per_core(outs, triton.cdiv(lse.numel(), rows)) as grid:
        _merge_kernel[grid](outs, lses, out, lse, len(outs), lse.numel(), outs.shape[3], ROWS=rows, COLUMNS=columns)


def merge_attention(outs: Tensor, lses: Tensor) -> tuple[Tensor, Tensor]:
    """Joins attention over parts of the keys. A part whose LSE is -inf has no weight, whatever its `outs` hold."""
    check_merge(outs, lses)
    out = outs.new_empty(outs.shape[1:])
    lse = lses.new_empty(lses.shape[1:])
    if out.numel():
        merge_into(outs.contiguous(), lses.contiguous(), out, lse)
    return out, lse
