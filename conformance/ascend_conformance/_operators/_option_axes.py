"""The axes of options that a call may leave out."""

from collections.abc import Callable
from typing import TypedDict

from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case_axes import CaseAxes


class OptionConditions(TypedDict):
    """The keywords that tie an axis to an option."""

    when: Callable[[CaseAxes], bool]
    option: str


def optional(name: str, meaning: str, *value_groups: str | tuple[str, ...], odds: int = 2) -> Choice:
    """Makes the axis of an option that is left out `odds` times as often as it is given."""
    count = sum(1 if isinstance(group, str) else len(group) for group in value_groups)
    # Each of the other values has the default weight, which is 4.
    return Choice(name, meaning, ["none", *value_groups], {"none": 4 * count * odds}, option=name)


def only_with(option: str) -> OptionConditions:
    """Gives the keywords for an axis that exists only where an option is given."""
    return {"when": lambda axes: axes[option] != "none", "option": option}
