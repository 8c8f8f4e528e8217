"""Counts the edge conditions that a check's cases have reached."""

from collections import Counter
from collections.abc import Callable

from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import AxisValue

# Smaller powers of two are not the size of any tile.
_SMALLEST_POWER = 8


def _is_power(size: int) -> bool:
    return size >= _SMALLEST_POWER and size.bit_count() == 1


_KINDS_OF_SIZE: dict[str, Callable[[int], bool]] = {
    "0": lambda size: size == 0,
    "1": lambda size: size == 1,
    "2ⁿ−1": lambda size: _is_power(size + 1),  # noqa: RUF001
    "2ⁿ": _is_power,
    "2ⁿ+1": lambda size: _is_power(size - 1),
}


def _kinds_of_size(space: Space, axis: Size, counts: Counter[AxisValue]) -> dict[str, int]:
    """Counts the cases with each kind of size. A kind that cannot occur in the domain is not listed as missed."""
    # Of two sizes that must be equal, the earlier has the limits of both.
    limiting = space.operator.axis(space.domain.equal.get(axis.name, axis.name))
    assert isinstance(limiting, Size)
    possible = []
    for size in (0, *axis.edges):
        if space.domain.nearest_size(axis, size) == size == space.domain.nearest_size(limiting, size):
            possible.append(size)
    kinds = {}
    for name, has_kind in _KINDS_OF_SIZE.items():
        cases = sum(count for size, count in counts.items() if has_kind(int(size)))
        if cases or any(map(has_kind, possible)):
            kinds[name] = cases
    return kinds


def reached(space: Space, counts: dict[str, Counter[AxisValue]]) -> dict[str, dict[str, int]]:
    """Counts the cases on each axis: by value for a choice, and by kind for a size."""
    found = {}
    for axis in space.operator.axes:
        if axis.option in space.domain.unsupported_options:
            continue
        by_value = counts.get(axis.name, Counter())
        if isinstance(axis, Choice):
            found[axis.name] = {value: by_value[value] for value in space.domain.choices(axis)}
        else:
            found[axis.name] = _kinds_of_size(space, axis, by_value)
    return found
