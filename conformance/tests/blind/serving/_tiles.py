"""Pieces of Triton kernels that several operators share."""

import triton
import triton.language as tl


@triton.jit
def first_task():
    return tl.program_id(0).to(tl.int64)


@triton.jit
def load_tile(X, offsets, live, columns, width, column_stride):
    """Loads the rows that start at `offsets`, with zeros in place of dead rows and of columns past `width`."""
    mask = live[:, None] & (columns < width)[None, :]
    return tl.load(X + offsets[:, None] + columns[None, :].to(tl.int64) * column_stride, mask=mask, other=0.0)


@triton.jit
def store_tile(X, offsets, live, columns, width, column_stride, tile):
    mask = live[:, None] & (columns < width)[None, :]
    pointers = X + offsets[:, None] + columns[None, :].to(tl.int64) * column_stride
    tl.store(pointers, tile.to(X.dtype.element_ty), mask=mask)


@triton.jit
def gather_tile(X, offsets, live, columns, width, column_stride):
    """Is like `load_tile`, for scattered rows. Ascend may read their masked lanes, so those point into the tensor."""
    mask = live[:, None] & (columns < width)[None, :]
    columns = tl.where(columns < width, columns, 0).to(tl.int64)
    offsets = tl.where(live, offsets, 0)
    return tl.load(X + offsets[:, None] + columns[None, :] * column_stride, mask=mask, other=0.0)


@triton.jit
def look_up_pages(Table, positions, live, page_size):
    """Gives the page and the row of each position. Dead lanes get the request's first key."""
    positions = tl.where(live, positions, 0).to(tl.int64)
    return tl.load(Table + positions // page_size).to(tl.int64), positions % page_size


@triton.jit
def add_key_products(scores, Q, rows, live, Cache, offsets, present, width, column_stride, BD: tl.constexpr):
    """Adds the products of contiguous query rows with scattered cache rows."""
    for start in range(0, width, BD):
        columns = start + tl.arange(0, BD)
        keys = gather_tile(Cache, offsets, present, columns, width, column_stride)
        scores += tl.dot(load_tile(Q, rows * width, live, columns, width, 1), tl.trans(keys))
    return scores


@triton.jit
def softmax_step(scores, values, peak, total, acc, GUARDED: tl.constexpr):
    """Folds one tile into a running softmax. The guard is for rows that have seen nothing so far."""
    new_peak = tl.maximum(peak, tl.max(scores, 1))
    shift = new_peak
    if GUARDED:
        shift = tl.where(new_peak == float("-inf"), 0.0, new_peak)
    weights = tl.exp(scores - shift[:, None])
    decay = tl.exp(peak - shift)
    acc = acc * decay[:, None] + tl.dot(weights.to(values.dtype), values)
    return new_peak, total * decay + tl.sum(weights, 1), acc
