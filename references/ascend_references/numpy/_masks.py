import numpy as np
from numpy.typing import NDArray


def coarsen_mask(mask: NDArray[np.bool_], splits: int) -> NDArray[np.bool_]:
    grid = np.ones((splits, splits), np.bool_)
    rows, columns = np.nonzero(~mask)
    grid[rows * splits // max(mask.shape[0], 1), columns * splits // max(mask.shape[1], 1)] = False
    return grid
