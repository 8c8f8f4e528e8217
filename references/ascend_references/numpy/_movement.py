from typing import Any

import numpy as np
from numpy.typing import NDArray


def gather(table: NDArray[Any], indices: NDArray[Any], default: float) -> NDArray[Any]:
    out = np.empty((len(indices), table.shape[1]), table.dtype)
    for row, index in enumerate(indices.tolist()):
        out[row] = default if index < 0 else table[index]
    return out


def reverse_by_length(values: NDArray[Any], lengths: NDArray[Any]) -> NDArray[Any]:
    out = values.copy()
    for sequence, length in enumerate(lengths.tolist()):
        out[sequence, :length] = values[sequence, :length][::-1]
    return out
