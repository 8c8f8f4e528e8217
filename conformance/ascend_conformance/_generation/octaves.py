"""Cases that visit every octave of each long axis. An octave is the sizes above one power of two, up to the next.

Kernels choose their tiles and code paths by octave. Drawn cases are small and edge cases are few, so without these a
fault could hide between them.
"""

from collections.abc import Iterator, Sequence

from ascend_conformance._generation.space import LARGE_CASE, Space
from ascend_conformance._model.axes import Size
from ascend_conformance._model.case import Axes, Case
from ascend_conformance._model.size_ranges import UNBOUNDED

_FIRST_OCTAVE = 16
# Below this, drawn cases are dense, so one edge case in an octave is enough.
_ALWAYS_FROM = 256
_SHORT_SIZE = 2


def _largest_size(space: Space, axis: Size) -> int:
    """Gives the largest size that the operator or the domain names, for this axis or for one that must equal it."""
    named = [axis.typical_max]
    for name in space.domain.with_equal_sizes(axis.name):
        named += [int(edge[name]) for edge in space.operator.edges if name in edge]
    for ranges in space.domain.ranges(axis):
        named += [sizes[-1] for sizes in ranges if sizes and sizes.stop <= UNBOUNDED]
    return max(named)


def _sizes_in_octave(space: Space, axis: Size, power: int, largest: int) -> Iterator[int]:
    """Yields allowed sizes above `power`, the best first.

    That is the largest size if it lies in this octave, and else an odd one, which ends in a partial tile.
    """
    for wanted in (largest, power + power // 8 + 1, power + 1):
        size = space.domain.next_size(axis, wanted, upwards=True)
        if size is not None and size <= 2 * power:
            yield size


def _bases(space: Space, axis: Size, edges: Sequence[Case]) -> Iterator[Axes]:
    """Yields values for the other axes: short and plain ones, or else those of the edge case where this is longest."""
    short = {other.name: _SHORT_SIZE for other in space.operator.axes if isinstance(other, Size)}
    yield {**short, **space.operator.details.octave_base}
    yield max(edges, key=lambda edge: int(edge.axes.get(axis.name, 0))).axes


def _case_in_octave(space: Space, axis: Size, power: int, edges: Sequence[Case], budget: int) -> Case | None:
    """Gives a case within the budget whose size lies above `power` and at most at twice that, if there is one."""
    largest = _largest_size(space, axis)
    for base in _bases(space, axis, edges):
        for size in _sizes_in_octave(space, axis, power, largest):
            wanted = space.with_room({**base, axis.name: size})
            case = space.closest_valid_case(wanted, seed=power.bit_length(), budget=budget, limit=budget)
            if case is not None and power < int(case.axes.get(axis.name, 0)) <= 2 * power:
                return case
    return None


def octave_cases(space: Space, edges: Sequence[Case], budget: int) -> list[Case]:
    """Gives the cases, the smallest octaves first.

    Up to the largest size among `edges`, a case may cost as much as an edge case. Past it, the limit is `budget`.
    """
    cases: dict[Case, int] = {}
    for axis in space.operator.axes:
        # A window's sizes belong to an option, and are the length of no tensor.
        if not isinstance(axis, Size) or axis.option is not None:
            continue
        reached = {int(edge.axes.get(axis.name, 0)) for edge in edges}
        power = _FIRST_OCTAVE
        while power < _largest_size(space, axis):
            is_covered = power < _ALWAYS_FROM and any(power < size < 2 * power for size in reached)
            limit = LARGE_CASE if power < max(reached) else budget
            if not is_covered and (case := _case_in_octave(space, axis, power, edges, limit)):
                cases.setdefault(case, power)
            power *= 2
    return sorted(cases, key=cases.__getitem__)
