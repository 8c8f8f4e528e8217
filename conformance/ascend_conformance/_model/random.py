"""Random numbers that are the same under every numpy and torch, since they use only integer and exact arithmetic.

An element depends on its coordinates, not on the tensor's shape, so shrinking a case keeps the values that remain.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Shape = Sequence[int]
# The standard deviation of the sum of four uniform 16-bit numbers.
_DEVIATION_OF_THE_SUM = 37837


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scrambles 64-bit words, with the last step of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    return words ^ (words >> np.uint64(31))


@dataclass(frozen=True)
class Random:
    """A stream of random numbers. It has no state: the same key and the same call give the same numbers."""

    key: str

    def __truediv__(self, purpose: str) -> "Random":
        """Gives an independent stream, as in `random / "mask"`."""
        return Random(f"{self.key}/{purpose}")

    def bits(self, shape: Shape) -> NDArray[np.uint64]:
        """Gives 64 random bits for each element."""
        words = np.frombuffer(hashlib.sha256(self.key.encode()).digest()[:8], "<u8").astype(np.uint64)
        for axis, indices in enumerate(reversed(np.indices(shape, np.uint64, sparse=True))):
            words = words + _mix(indices * np.uint64(0x9E3779B97F4A7C15 + 2 * axis))
        return _mix(words).reshape(shape)

    def uniform(self, shape: Shape) -> NDArray[np.float64]:
        """Gives numbers in [0, 1)."""
        return (self.bits(shape) >> np.uint64(11)).astype(np.float64) * 2.0**-53

    def normal(self, shape: Shape) -> NDArray[np.float64]:
        """Gives numbers on a bell curve with mean 0 and variance 1. Each is the sum of four uniform 16-bit ones."""
        words = self.bits(shape)
        total = sum((words >> np.uint64(shift)) & np.uint64(0xFFFF) for shift in (0, 16, 32, 48))
        return (np.asarray(total, np.float64) - 2 * 0xFFFF) / _DEVIATION_OF_THE_SUM

    def below(self, limit: ArrayLike, shape: Shape) -> NDArray[np.int64]:
        """Gives whole numbers from 0 up to, but not including, `limit`. They are 0 where the limit is 0."""
        return np.asarray(self.bits(shape) % np.maximum(limit, 1).astype(np.uint64), np.int64)

    def among(self, choices: Sequence[Any], shape: Shape) -> NDArray[Any]:
        """Gives one of the choices for each element."""
        return np.asarray(np.asarray(choices)[self.below(len(choices), shape)])
