"""Finds the cases that differ from a given one in a single option."""

from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import AxisValue, Case

_LEFT_OUT = ("none", "None")


def option_axes(space: Space) -> list[Axis]:
    """Lists the axes of the dtype and of the arguments that are no tensors, or that may be left out."""
    axes = []
    for axis in space.operator.axes:
        is_option = axis.option not in (None, "out") and not axis.name.startswith(("strides.", "values."))
        if is_option or axis.name == "dtype" or axis.name in space.operator.positional:
            axes.append(axis)
    # A switch comes first, since another option may hide its effect, as a window hides that of `causal`.
    return sorted(axes, key=lambda axis: not (isinstance(axis, Choice) and "True" in axis.values))


def other_values(space: Space, axis: Axis, case: Case) -> list[AxisValue]:
    """Lists the values that an option is to take in turn. The list is empty if the case lacks the option."""
    if axis.name not in case.axes:
        return []
    current = case.axes[axis.name]
    if isinstance(axis, Size):
        larger = space.domain.next_size(axis, 2 * int(current) + 1, upwards=True)
        smaller = space.domain.next_size(axis, int(current) - 1, upwards=False)
        nearest = space.domain.next_size(axis, int(current) + 1, upwards=True)
        sizes: list[AxisValue] = [size for size in (larger, smaller, nearest) if size is not None]
        return sizes[:1]
    others = [value for value in space.domain.choices(axis) if value != current]
    given: list[AxisValue] = [value for value in others if value not in _LEFT_OUT]
    # A cache may know whether an option is given, but not its value. So two given values must follow each other.
    return given[: 2 if current in _LEFT_OUT else 1] or list(others)
