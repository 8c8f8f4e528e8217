"""Compares cases by what is unusual in them. Nothing here runs a case."""

from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import AxisValue, Case
from ascend_conformance._model.layouts import FAR

# The axes of a smallest case that have an unusual value. Shrinking could not remove them, so the bug needs them.
Trigger = dict[str, AxisValue]
_SMALLEST_TILE = 16
_MUCH_SMALLER = 4  # times


def complexity(space: Space, case: Case) -> tuple[bool, int]:
    """Orders cases: those with an empty or a huge tensor come last, and otherwise the cheapest come first."""
    is_extreme = any(value == 0 or value in FAR for value in case.axes.values())
    return is_extreme or space.operator.is_huge(case), space.operator.cost(case.axes)


def is_strides_axis(name: str) -> bool:
    return name.startswith("strides.")


def trigger_of(space: Space, case: Case) -> Trigger:
    """Picks out the unusual values of a case: sizes of 0, and choices other than the domain's first."""
    trigger: Trigger = {}
    for axis in space.operator.axes:
        value = case.axes.get(axis.name)
        if value is None:
            continue
        if isinstance(axis, Choice):
            is_unusual = value != space.domain.choices(axis)[0]
        else:
            is_unusual = value == 0
        if is_unusual:
            trigger[axis.name] = value
    return trigger


def changes_to_remove(space: Space, trigger: Trigger, case: Case) -> dict[str, AxisValue]:
    """Finds the parts of a trigger that a case has too, and gives a plain value for each."""
    changes: dict[str, AxisValue] = {}
    for name, value in trigger.items():
        axis = space.operator.axis(name)
        if isinstance(axis, Choice):
            if case.axes.get(name) in axis.group_of(value):
                changes[name] = axis.simplest
        elif case.axes.get(name) == 0:
            changes[name] = 1
    return changes


def has_whole_trigger(space: Space, trigger: Trigger, case: Case) -> bool:
    return len(changes_to_remove(space, trigger, case)) == len(trigger)


def is_much_smaller(case: Case, other: Case) -> bool:
    """True if some size fills a tile in `other`, and is at most a quarter as large in `case`."""
    for name, other_size in other.axes.items():
        size = case.axes.get(name)
        if isinstance(size, int) and isinstance(other_size, int):
            if other_size >= _SMALLEST_TILE and _MUCH_SMALLER * size <= other_size:
                return True
    return False
