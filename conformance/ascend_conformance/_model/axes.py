"""The axes along which an operator's cases vary."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ascend_conformance._model.case import Axes
from ascend_conformance._model.case_axes import CaseAxes

_CORES = (20, 24, 40, 48)
_AWKWARD = (6, 12, 60, 96, 100, 192, 300, 1000, 3000, 12288)


def _always(axes: Axes) -> bool:
    return True


@dataclass(frozen=True)
class Size:
    """Generation aims at sizes up to `typical_max`; a domain or an edge case may ask for any size."""

    name: str
    meaning: str
    typical_max: int
    lowest: int = 0
    highest: int | None = None
    multiple_of: str | None = None
    defaults_to: str | None = None  # an earlier size that this one often equals, and does unless a case says otherwise
    at_least: Callable[[CaseAxes], int] = lambda axes: 0
    # The earlier size that it must equal, given the axes before it and the options that are not offered.
    must_equal: Callable[[CaseAxes, Collection[str]], str | None] = lambda axes, absent: None
    when: Callable[[CaseAxes], bool] = _always
    option: str | None = None

    @functools.cached_property
    def edges(self) -> list[int]:
        """Around powers of two, which also end 32-byte runs and tiles, and around core counts."""
        centres = [*(2**power for power in range(18)), *_CORES]
        sizes = {*_AWKWARD, *(centre + step for centre in centres for step in (-1, 0, 1))}
        return sorted(size for size in sizes if max(self.lowest, 1) <= size <= self.typical_max)


@dataclass(frozen=True)
class Choice:
    """Named values, the simplest first. Those in one family probe for the same kind of fault."""

    name: str
    meaning: str
    value_groups: Sequence[str | tuple[str, ...]]
    weights: Mapping[str, int] = field(default_factory=dict)  # 4 unless given
    # Values that need a size to be free of the one that a domain may tie it to.
    untied_sizes: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    is_valid: Callable[[str, CaseAxes], bool] = lambda value, axes: True
    when: Callable[[CaseAxes], bool] = _always
    option: str | None = None

    @functools.cached_property
    def values(self) -> list[str]:
        return [value for family in self.value_groups for value in ([family] if isinstance(family, str) else family)]

    @property
    def simplest(self) -> str:
        return self.values[0]

    def group_of(self, value: object) -> tuple[object, ...]:
        return next((family for family in self.value_groups if isinstance(family, tuple) and value in family), (value,))


Axis = Size | Choice
