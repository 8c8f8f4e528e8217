"""The axes along which an operator's cases vary."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ascend_conformance._model.case import Axes
from ascend_conformance._model.case_axes import CaseAxes

# A grid may have 65,535 programs. A kernel that starts one for each of so many rows has too many.
PAST_THE_GRID = 65_539
_CORE_COUNTS = (20, 24, 40, 48)
# Sizes of real models and other sizes that are far from a power of two.
_IRREGULAR_SIZES = (6, 12, 60, 96, 100, 192, 300, 1000, 3000, 12288)


def _always(axes: Axes) -> bool:
    return True


@dataclass(frozen=True)
class Size:
    """An axis whose values are whole numbers, from `lowest` to `highest`.

    Drawn sizes are mostly at most `typical_max`. A domain or an edge case may ask for a larger one.
    Only built-in operators may set the fields that are functions.
    """

    name: str
    meaning: str
    typical_max: int
    lowest: int = 0
    highest: int | None = None
    multiple_of: str | None = None  # an earlier size that divides this one
    defaults_to: str | None = None  # an earlier size that this one often equals, and does unless a case says otherwise
    at_least: Callable[[CaseAxes], int] = lambda axes: 0  # a further lower limit, given the earlier axes
    # The earlier size that it must equal, given the axes before it and the options that are not supported.
    must_equal: Callable[[CaseAxes, Collection[str]], str | None] = lambda axes, unsupported: None
    when: Callable[[CaseAxes], bool] = _always  # whether a case has this axis, given the earlier ones
    option: str | None = None  # the option that this axis belongs to

    @functools.cached_property
    def edges(self) -> list[int]:
        """The sizes at which faults are likely: around powers of two, where tiles end, and around core counts."""
        centres = [*(2**power for power in range(18)), *_CORE_COUNTS]
        sizes = set(_IRREGULAR_SIZES)
        for centre in centres:
            sizes.update((centre - 1, centre, centre + 1))
        return sorted(size for size in sizes if max(self.lowest, 1) <= size <= self.typical_max)


@dataclass(frozen=True)
class Choice:
    """An axis whose values are names, the simplest first. The values in a tuple look for the same kind of fault.

    Only built-in operators may set the fields that are functions.
    """

    name: str
    meaning: str
    value_groups: Sequence[str | tuple[str, ...]]
    weights: Mapping[str, int] = field(default_factory=dict)  # the odds of each value; 4 unless given
    # For a value, a size that it needs to vary freely. The value is left out if a domain ties that size to another.
    untied_sizes: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    is_valid: Callable[[str, CaseAxes], bool] = lambda value, axes: True
    when: Callable[[CaseAxes], bool] = _always  # whether a case has this axis, given the earlier ones
    option: str | None = None  # the option that this axis belongs to

    @functools.cached_property
    def values(self) -> list[str]:
        values: list[str] = []
        for group in self.value_groups:
            values += [group] if isinstance(group, str) else group
        return values

    @property
    def simplest(self) -> str:
        return self.values[0]

    def group_of(self, value: object) -> tuple[object, ...]:
        """Gives the group that a value is in. A value that stands alone is a group of one."""
        for group in self.value_groups:
            if isinstance(group, tuple) and value in group:
                return group
        return (value,)


Axis = Size | Choice
