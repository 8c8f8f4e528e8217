"""The mask operators, by way of the coordinates of cells."""

import numpy as np
from numpy.typing import NDArray


def coarsen_mask(mask: NDArray[np.bool_], splits: int) -> NDArray[np.bool_]:
    """Flags the blocks of a mask that have no visible cell."""
    grid = np.ones((splits, splits), np.bool_)
    rows, columns = np.nonzero(~mask)
    grid[rows * splits // max(mask.shape[0], 1), columns * splits // max(mask.shape[1], 1)] = False
    return grid


def select_mask(mask: NDArray[np.bool_], rows: NDArray[np.int64], cols: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Gives the chosen rows and columns of a mask."""
    out = np.empty((len(rows), len(cols)), np.bool_)
    for place, row in enumerate(rows):
        out[place] = mask[row].take(cols)
    return out


def mask_block(mask: NDArray[np.bool_], row: int, col: int, splits: int) -> NDArray[np.bool_]:
    """Gives a copy of one block of a mask."""
    return np.split(np.split(mask, splits)[row], splits, axis=1)[col].copy()


def order_score(
    mask: NDArray[np.bool_], splits: int, order: NDArray[np.int64] | None = None
) -> tuple[float, float, list[int]]:
    """Gives the share of device pairs with work, the standard deviation of the devices' tasks, and those tasks."""
    device = (np.arange(len(mask)) if order is None else np.argsort(order)) * splits // max(len(mask), 1)
    pairs = np.unique(device[np.argwhere(~mask)], axis=0)
    tasks = [int((pairs == each).any(1).sum()) for each in range(splits)]
    return len(pairs) / splits**2, float(np.std(tasks)), tasks
