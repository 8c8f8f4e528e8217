"""The operators that move data, one row at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def gather(table: NDArray[Any], indices: NDArray[Any], default: float) -> NDArray[Any]:
    """Gives the rows of `table` that `indices` name, and `default` for a negative index."""
    out = np.empty((len(indices), table.shape[1]), table.dtype)
    for row, index in enumerate(indices.tolist()):
        out[row] = default if index < 0 else table[index]
    return out


def reverse_by_length(values: NDArray[Any], lengths: NDArray[Any]) -> NDArray[Any]:
    """Reverses the first `lengths[b]` steps of each sequence."""
    out = values.copy()
    for sequence, length in enumerate(lengths.tolist()):
        out[sequence, :length] = values[sequence, :length][::-1]
    return out
