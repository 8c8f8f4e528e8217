"""Describes the inputs on which a bug shows, as the clauses of a known failure's `where`."""

from collections.abc import Sequence

from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import AxisValue, Case
from ascend_conformance._model.domain import Domain

# A size gets an upper limit only if the larger cases would seldom all have passed by luck.
_MOST_LUCK = 0.1


def failing_region(space: Space, group: FailureGroup, passed: Sequence[Case]) -> list[str]:
    """Lists a clause for each axis on which all the cases of a bug are unusual, or smaller than many that passed."""
    failed = {group.case, *group.cases}
    seen: dict[str, set[AxisValue]] = {}
    for axis in space.operator.axes:
        if axis.name not in space.domain.equal and all(axis.name in case.axes for case in failed):
            seen[axis.name] = {case.axes[axis.name] for case in failed}
    covering = {name: _values_to_cover(space, space.operator.axis(name), seen[name]) for name in seen}

    # A case that passed outside these clauses says nothing about the bug's upper limits.
    region = Domain.of(space.operator.axes, _clauses(covering))
    passed_inside = [case for case in passed if case not in failed and case.axes in region]
    largest = {name: max(map(int, seen[name])) for name in seen if isinstance(space.operator.axis(name), Size)}
    for name in _limited_sizes(largest, len(failed), passed_inside):
        if len(seen[name]) == 1 and covering[name]:
            covering[name] = str(largest[name])
        else:
            covering[name] = f"{covering[name] or '..'}{largest[name]}"
    return _clauses(covering)


def _clauses(covering: dict[str, str | None]) -> list[str]:
    return [f"{name}={values}" for name, values in covering.items() if values]


def _values_to_cover(space: Space, axis: Axis, seen: set[AxisValue]) -> str | None:
    """Writes the values of a clause that covers those seen. Gives None if the plainest value is among them."""
    if isinstance(axis, Choice):
        if space.domain.choices(axis)[0] in seen:
            return None
        alike = {value for each in seen for value in axis.group_of(each)}
        return ",".join(value for value in axis.values if value in alike)
    if seen == {0}:
        return "0"
    least = min(int(size) for size in seen)
    plainest = space.domain.nearest_size(axis, 1) or 1
    return f"{least}.." if least > plainest else None


def _limited_sizes(largest: dict[str, int], failures: int, passed: Sequence[Case]) -> list[str]:
    """Lists the sizes above whose largest failing value the bug seems to end.

    The limit that explains the most passes comes first. A further one must explain the passes that are left.
    """
    limited = []
    while largest:
        within = {name: [case for case in passed if int(case.axes.get(name, 0)) <= largest[name]] for name in largest}
        best = min(within, key=lambda name: len(within[name]))
        # Many passes at one size show no more about larger sizes than one does.
        sizes_above = {case.axes[best] for case in passed if int(case.axes.get(best, 0)) > largest[best]}
        pass_rate = len(within[best]) / (failures + len(within[best]))
        if pass_rate ** len(sizes_above) > _MOST_LUCK:
            break
        limited.append(best)
        passed = within[best]
    return limited
