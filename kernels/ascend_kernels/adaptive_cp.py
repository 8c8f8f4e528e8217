"""Stands in for MindSpeed's `adaptive_cp` extension: the same functions, arguments and output buffers.

Every argument is checked before anything is written. Masks may have any strides, and blocks any size.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from ascend_kernels import _mask
from ascend_kernels._arguments import require_integer
from ascend_kernels._masks import arguments as _check

__all__ = ["coarsen_mask", "get_mask_list_with_remap", "get_mask_list_without_remap", "search_kmeans"]


def coarsen_mask(input: Tensor, splitNum: int, output: Tensor) -> None:
    """Cuts `input` into `splitNum` x `splitNum` blocks, and sets a cell of `output` where its whole block is True."""
    cells, splits = _check.divided("input", input, "splitNum", splitNum)
    grid = _check.writable("output", output, (splits, splits), cells)
    _mask.coarsen(cells, splits, grid, _check.thread_count(None, cells.size))


def get_mask_list_with_remap(
    attnMask: Tensor, output: Tensor, rowIdxSeq: Sequence[int], colIdxSeq: Sequence[int]
) -> None:
    """Copies the given rows and columns of a mask. An `output` that is larger gets them in its top left corner."""
    cells = _check.view_of("attnMask", attnMask, "bool", 2)
    rows = _check.indices_below("rowIdxSeq", rowIdxSeq, cells.shape[0])
    columns = _check.indices_below("colIdxSeq", colIdxSeq, cells.shape[1])
    corner = _check.view_of("output", output, "bool", 2)[: len(rows), : len(columns)]
    target = _check.writable("output", corner, (len(rows), len(columns)), cells)
    _mask.select(cells, rows, columns, target, _check.thread_count(None, target.size))


def get_mask_list_without_remap(attnMask: Tensor, output: Tensor, blockIdx: Sequence[int], cpSize: int) -> None:
    """Copies one of a mask's `cpSize` x `cpSize` blocks. `blockIdx` is its row and column."""
    cells, splits = _check.divided("attnMask", attnMask, "cpSize", cpSize)
    position = _check.indices_below("blockIdx", blockIdx, splits)
    if len(position) != 2:
        raise ValueError(f"blockIdx must be a row and a column, not {position.tolist()}")
    block = _check.block_of(cells, splits, row=position[0], col=position[1])
    _mask.copy(block, _check.writable("output", output, block.shape, cells), _check.thread_count(None, block.size))


def _features(reduced: object, tokens: int) -> _check.Array:
    """Checks the points that k-means clusters, one for each token, and gives them as an array."""
    try:
        features = np.asarray(reduced, np.float32)
    except (TypeError, ValueError):
        raise ValueError("reduceMask must be rows of numbers, all of one length") from None
    if features.ndim != 2 or len(features) != tokens or not features.shape[1] or not np.isfinite(features).all():
        raise ValueError(f"reduceMask must have a row of finite numbers for each of the {tokens} tokens")
    return features


def search_kmeans(
    attnMask: Tensor,
    reduceMask: Sequence[Sequence[float]],
    tmpAttnMask: Tensor,
    tmpGridMask: Tensor,
    optGridMask: Tensor,
    optAttnMask: Tensor,
    optNumCluster: list[int],
    cpSize: int,
    numIters: int,
) -> list[int]:
    """Returns the best order, of graph orderings as well as of k-means on `reduceMask`.

    `optAttnMask` gets the reordered mask and `optGridMask` its grid. `optNumCluster[0]` gets the k that won, 0 for a
    graph ordering, or -1 for the identity. The two scratch buffers are not needed.
    """
    cells, splits = _check.divided("attnMask", attnMask, "cpSize", cpSize, square=True)
    _check.writable("tmpAttnMask", tmpAttnMask, cells.shape, cells)
    _check.writable("tmpGridMask", tmpGridMask, (splits, splits), cells)
    reordered = _check.writable("optAttnMask", optAttnMask, cells.shape, cells)
    grid = _check.writable("optGridMask", optGridMask, (splits, splits), cells)
    if np.shares_memory(grid, reordered):
        raise ValueError("optGridMask shares memory with optAttnMask")
    if not isinstance(optNumCluster, list) or not optNumCluster:
        raise TypeError("optNumCluster must be a list with an entry to overwrite")
    features = _features(reduceMask, len(cells))
    # C++ counts the rounds in 64 bits.
    rounds = min(require_integer("numIters", numIters, 0), 2**62)
    threads = _check.thread_count(None, 4 * cells.size)
    order, optNumCluster[0] = _mask.search(cells, splits, features, rounds, threads)
    _mask.select(cells, order, order, reordered, threads)
    _mask.coarsen(reordered, splits, grid, threads)
    return list(order.tolist())
