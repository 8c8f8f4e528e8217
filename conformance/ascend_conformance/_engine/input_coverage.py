"""Counts the edge conditions that a check's cases have reached."""

from collections import Counter
from collections.abc import Callable

from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import AxisValue


def _is_power(size: int) -> bool:
    return size >= 8 and size & (size - 1) == 0


_KINDS_OF_SIZE: dict[str, Callable[[int], bool]] = {
    "0": lambda size: size == 0,
    "1": lambda size: size == 1,
    "2ⁿ−1": lambda size: _is_power(size + 1),  # noqa: RUF001
    "2ⁿ": _is_power,
    "2ⁿ+1": lambda size: _is_power(size - 1),
}


def _kinds(space: Space, axis: Size, counts: Counter[AxisValue]) -> dict[str, int]:
    """A kind that the domain or the usual sizes leave out is not listed as missed."""
    # Of two sizes that must be equal, the earlier has the limits of both.
    limiting = space.operator.axis(space.domain.equal.get(axis.name, axis.name))
    assert isinstance(limiting, Size)
    possible = [n for n in (0, *axis.edges) if all(space.domain.nearest_size(a, n) == n for a in (axis, limiting))]
    found = {name: sum(n for size, n in counts.items() if fits(int(size))) for name, fits in _KINDS_OF_SIZE.items()}
    return {name: count for name, count in found.items() if count or any(map(_KINDS_OF_SIZE[name], possible))}


def reached(space: Space, counts: dict[str, Counter[AxisValue]]) -> dict[str, dict[str, int]]:
    found = {}
    for axis in (axis for axis in space.operator.axes if axis.option not in space.domain.absent):
        own = counts.get(axis.name, Counter())
        found[axis.name] = (
            {value: own[value] for value in space.domain.choices(axis)}
            if isinstance(axis, Choice)
            else _kinds(space, axis, own)
        )
    return found
