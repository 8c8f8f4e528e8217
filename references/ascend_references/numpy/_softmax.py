"""Softmax one row at a time, with an exact sum."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def softmax_lse(x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Gives the softmax over the last axis, and its log-sum-exp."""
    out = np.zeros(x.shape)
    lse = np.full((*x.shape[:-1], 1), -np.inf)
    for row in np.ndindex(x.shape[:-1]):
        scores = x[row].astype(np.float64)
        visible = np.flatnonzero(np.isfinite(scores))
        if visible.size:
            largest = scores[visible].max()
            log_sum = math.log(math.fsum(np.exp(scores[visible] - largest)))
            out[row][visible] = np.exp((scores[visible] - largest) - log_sum)
            lse[row] = largest + log_sum
    return out.astype(x.dtype), lse.astype(np.float64 if x.dtype == np.float64 else np.float32)
