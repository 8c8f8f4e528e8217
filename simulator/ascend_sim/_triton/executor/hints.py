"""Finds the lanes that break a hint: `tl.multiple_of`, `tl.max_contiguous` or `tl.max_constancy`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ascend_sim._session.findings import Location
from ascend_sim._triton.executor.values import Array


@dataclass(frozen=True)
class Hint:
    """One call of a hint function, with its number for each axis."""

    function: str
    numbers: tuple[int, ...]
    location: Location | None
    has_runs: bool = True  # the compiler may see contiguous runs, of which only the first value must be a multiple

    @property
    def description(self) -> str:
        numbers = self.numbers[0] if len(self.numbers) == 1 else list(self.numbers)
        return f"a value breaks the hint `tl.{self.function}(..., {numbers})`, which the compiler may rely on"

    def broken_lanes(self, values: Array, step: int) -> Any:
        """Gives the lanes that break the hint. Contiguous values are `step` apart: 1, or an item's bytes."""
        values = np.asarray(values, np.int64)
        if self.function == "multiple_of" and not self.has_runs:
            return values % np.lcm.reduce(np.maximum(self.numbers, 1)) != 0
        if self.function == "multiple_of":
            return _not_multiples(values, self.numbers, step)
        return _off_their_group(values, self.numbers, step if self.function == "max_contiguous" else 0)


def _off_their_group(values: Array, lengths: tuple[int, ...], step: int) -> Array:
    """Gives the lanes that break `max_contiguous` or `max_constancy`.

    Along each axis, the lanes form groups of that axis's length, in which each value is `step` above the last.
    """
    broken = np.zeros(values.shape, bool)
    for axis, (size, length) in enumerate(zip(values.shape, lengths)):
        if length > 1:
            lanes = _lanes_along(values, axis)
            firsts = np.arange(size) // length * length
            broken |= values != values.take(firsts, axis) + lanes % length * step
    return broken


def _not_multiples(values: Array, divisors: tuple[int, ...], step: int) -> Array:
    """Gives the lanes that break `multiple_of`.

    Only the first value of each contiguous run must be a multiple. If it is not, the whole run is broken.
    """
    continues = [np.diff(values, axis=axis, prepend=values.take([0], axis)) == step for axis in range(values.ndim)]
    broken = values % np.lcm.reduce(np.maximum(divisors, 1)) != 0
    for flags in continues:
        broken = broken & ~flags
    if broken.any():
        for axis, flags in enumerate(continues):
            firsts = np.maximum.accumulate(np.where(flags, 0, _lanes_along(values, axis)), axis)
            broken = broken | np.take_along_axis(broken, firsts, axis)
    return np.asarray(broken)


def _lanes_along(values: Array, axis: int) -> Array:
    """The position of each lane on one axis, in a shape that broadcasts to the block's."""
    return np.arange(values.shape[axis]).reshape(-1, *[1] * (values.ndim - axis - 1))
