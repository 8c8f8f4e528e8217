"""Operators on the cells of attention masks, in C++ on the host. In a mask, True hides.

Each takes torch tensors or numpy arrays with any strides, and returns `out` or else a new result of the mask's kind.
"""

from ascend_kernels import _mask
from ascend_kernels._masks.arguments import (
    Kind,
    block_of,
    divided,
    indices_below,
    result_like,
    thread_count,
    view_of,
    writable,
)


def coarsen_mask(mask: Kind, splits: int, *, out: Kind | None = None, threads: int | None = None) -> Kind:
    """Cuts a mask into `splits` x `splits` blocks. A cell of the result is True where its whole block is True."""
    cells, splits = divided("mask", mask, "splits", splits)
    out = result_like(mask, out, (splits, splits))
    _mask.coarsen(cells, splits, writable("out", out, (splits, splits), cells), thread_count(threads, cells.size))
    return out


def select_mask(mask: Kind, rows: Kind, cols: Kind, *, out: Kind | None = None, threads: int | None = None) -> Kind:
    """`mask[rows][:, cols]`, for int64 indices that are in range."""
    cells = view_of("mask", mask, "bool", 2)
    row_indices = indices_below("rows", rows, cells.shape[0])
    column_indices = indices_below("cols", cols, cells.shape[1])
    shape = (len(row_indices), len(column_indices))
    out = result_like(mask, out, shape)
    target = writable("out", out, shape, cells)
    _mask.select(cells, row_indices, column_indices, target, thread_count(threads, target.size))
    return out


def mask_block(
    mask: Kind, row: int, col: int, splits: int, *, out: Kind | None = None, threads: int | None = None
) -> Kind:
    """A copy of one of the mask's `splits` x `splits` blocks."""
    cells, splits = divided("mask", mask, "splits", splits)
    block = block_of(cells, splits, row=row, col=col)
    out = result_like(mask, out, block.shape)
    _mask.copy(block, writable("out", out, block.shape, cells), thread_count(threads, block.size))
    return out
