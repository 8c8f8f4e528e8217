"""Turns wanted values into valid ones. It goes through the axes in order, and never goes back to an earlier one."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Axes, AxisValue
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.domain import Domain

# How many allowed sizes on each side of a likely one are tried, to find one that meets a relation.
_NEAR_SIZES = 48


def sizes_around(domain: Domain, axis: Size, centre: int, count: int, step: int = 1) -> Iterator[int]:
    """Yields up to `count` allowed multiples of `step` on each side of a size."""
    for direction in (-1, 1):
        start = centre
        for _ in range(count):
            size = domain.next_size(axis, start, upwards=direction > 0, step=step)
            if size is None:
                break
            yield size
            start = size + direction


@dataclass(frozen=True)
class Resolver:
    """Gives each axis the allowed value that is nearest to the wanted one."""

    domain: Domain
    skipped_laws: Collection[str]

    def resolve(self, wanted: Axes) -> dict[str, AxisValue] | None:
        """Gives valid axes, or None if the earlier ones leave a later one no value."""
        axes = CaseAxes()
        for axis in self.domain.axes:
            if not axis.when(axes):
                continue
            value = self._choice(axis, wanted, axes) if isinstance(axis, Choice) else self._size(axis, wanted, axes)
            if value is None:
                return None
            axes[axis.name] = value
        return dict(axes)

    def _choice(self, axis: Choice, wanted: Axes, earlier: CaseAxes) -> str | None:
        """Gives the wanted choice if it is allowed, and else the simplest one that is."""
        allowed = [value for value in self.domain.choices(axis) if self._is_allowed(axis, value, earlier)]
        if wanted.get(axis.name) in allowed:
            return str(wanted[axis.name])
        return allowed[0] if allowed else None

    def _is_allowed(self, axis: Choice, value: str, earlier: CaseAxes) -> bool:
        if axis.name == "law" and value in self.skipped_laws:
            return False
        return axis.is_valid(value, earlier) and axis.untied_sizes.get(value) not in self.domain.equal

    def _size(self, axis: Size, wanted: Axes, earlier: CaseAxes) -> int | None:
        step = 1
        if axis.multiple_of:
            step = earlier.size(axis.multiple_of)
        least = axis.at_least(earlier)
        tied_to = [self.domain.equal.get(axis.name), axis.must_equal(earlier, self.domain.unsupported_options)]
        if fixed := {earlier.size(name) for name in tied_to if name and name in earlier}:
            size = max(fixed)
            is_allowed = fixed == {self.domain.nearest_size(axis, size, step)} and size >= least
            return self._first_to_meet_relations(axis, [size], earlier) if is_allowed else None

        default = earlier.get(axis.defaults_to or "", 1)
        chosen = self.domain.nearest_size(axis, int(wanted.get(axis.name, default)), step)
        if chosen is not None and chosen < least:
            chosen = self.domain.next_size(axis, least, upwards=True, step=step)
        chosen = self._as_a_divisor(axis, chosen, wanted, step)
        if chosen is None or self._first_to_meet_relations(axis, [chosen], earlier) is not None:
            return chosen
        likely = [size for size in self._likely_sizes(axis, chosen, earlier, step) if size >= least]
        return self._first_to_meet_relations(axis, likely, earlier)

    def _as_a_divisor(self, axis: Size, size: int | None, wanted: Axes, step: int) -> int | None:
        """Lowers a size if the domain allows a later size, which must be a multiple of it, no such multiple."""
        for later in self.domain.axes:
            if not isinstance(later, Size) or later.multiple_of != axis.name:
                continue
            if size and self.domain.ranges(later) and not self.domain.nearest_size(later, 1, size):
                multiple = self.domain.nearest_size(later, int(wanted.get(later.name, 1))) or 0
                size = self.domain.nearest_size(axis, math.gcd(size, multiple), step)
        return size

    def _first_to_meet_relations(self, axis: Size, sizes: list[int], earlier: Axes) -> int | None:
        """Gives the first of these sizes that meets the axis's relations to earlier axes."""
        relations = self.domain.relations_of(axis.name)
        axes = dict(earlier)
        for size in sizes:
            axes[axis.name] = size
            if all(relation.holds(axes) for relation in relations):
                return size
        return None

    def _likely_sizes(self, axis: Size, chosen: int, earlier: CaseAxes, step: int) -> list[int]:
        """Lists allowed sizes around the chosen one and around those at which a relation begins to hold.

        The nearest to the chosen one come first, and 0 comes last.
        """
        centres = {1, chosen}
        for relation in self.domain.relations_of(axis.name):
            other_names = [name for name in relation.names if name != axis.name]
            if all(name in earlier for name in other_names):
                centres.update(relation.turning_points(axis.name, earlier))
                # For a relation such as `Skv%Sq=0`, the nearest multiple of each other size.
                for other in filter(None, earlier.sizes(*other_names)):
                    centres.add(max(chosen // other, 1) * other)
        sizes: set[int] = set()
        for centre in centres:
            sizes.update(sizes_around(self.domain, axis, centre, _NEAR_SIZES, step))
        return sorted(sizes, key=lambda size: (size == 0, abs(size - chosen), size))
