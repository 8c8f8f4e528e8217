"""Says how ordinary the inputs of a bug are, and how a domain can leave the unusual ones out."""

from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._engine.grouping.triggers import is_strides_axis
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Case
from ascend_conformance._model.layouts import FAR, is_exotic
from ascend_conformance._model.lengths import EMPTY
from ascend_reports.internal import InputClass

# Sizes above this are past the limit of a grid, and of every 16-bit count.
_LARGEST_USUAL_SIZE = 65_535


def _layouts(case: Case) -> dict[str, str]:
    """Gives the layout of each tensor that is not contiguous, by its axis."""
    return {name: str(value) for name, value in case.axes.items() if is_strides_axis(name) and value != "contiguous"}


def input_class_of(group: FailureGroup) -> InputClass:
    """Gives the class of the least ordinary thing in a bug's smallest case."""
    case = group.case
    layouts = _layouts(case).values()
    sizes = [value for value in case.axes.values() if isinstance(value, int)]
    if case.invalid:
        return "invalid"
    if any(map(is_exotic, layouts)):
        return "exotic"
    if any(layout in FAR for layout in layouts) or group.observation.kind == "offset-overflow":
        return "huge"
    has_empty_part = any(value == 0 or value in EMPTY for value in case.axes.values())
    if layouts or has_empty_part or max(sizes, default=0) > _LARGEST_USUAL_SIZE:
        return "edge"
    return "ordinary"


def clause_without_unusual(space: Space, case: Case) -> str | None:
    """Gives a clause that leaves out a case's least ordinary layout, or else its empty tensor or request."""
    layouts = _layouts(case)
    if any(map(is_exotic, layouts.values())):
        return "strides=last_contiguous"
    if any(layout in FAR for layout in layouts.values()) or space.operator.is_huge(case):
        return "strides!=far"
    for name in layouts:
        return f"{name}=contiguous"
    for name, value in case.axes.items():
        if value == 0:
            return f"{name}=1.."
        if value in EMPTY:
            axis = space.operator.axis(name)
            assert isinstance(axis, Choice)
            return f"{name}!={','.join(recipe for recipe in axis.values if recipe in EMPTY)}"
    return None
