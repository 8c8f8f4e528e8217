"""The valid cases of an operator inside a domain."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from ascend_conformance._declaration.schema import OperatorSchema
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Axes, AxisValue, Case
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.domain import Domain

# In elements. References take several fp64 copies, and a worker is to stay under 2 GB.
LARGE_CASE = 1 << 23
LARGEST_CASE = 1 << 24
# How many allowed sizes on each side of a likely one are tried, to find one that meets a relation.
_NEAR_SIZES = 48
# Edge cases are written for tiles of about this size. A domain of coarser sizes gets up to three of its own units.
_EDGE_TILE, _MOST_UNITS = 32, 3
# Drawn cases may cost this many times the domain's smallest, so that they have several tiles, heads or requests.
_SMALLEST_CASES_IN_A_BUDGET = 8


@dataclass(frozen=True)
class Space:
    operator: OperatorSchema
    domain: Domain

    @classmethod
    def of(cls, operator: OperatorSchema, clauses: Iterable[str] = (), absent: Collection[str] = ()) -> "Space":
        return cls(operator, Domain.of(operator.axes, [operator.domain, *clauses], absent))

    def __contains__(self, case: Case) -> bool:
        try:
            case = self.completed(case)
            nearest = self.changed(case, {})
        except ValueError:
            return False
        return (
            nearest is not None and nearest.axes == case.axes and (case.invalid or "") in ("", *self.operator.invalid)
        )

    def completed(self, case: Case) -> Case:
        """Gives each axis that a stored case lacks its default, since the case may be older than that axis.

        The default is the operator's, so that a case means the same in every domain.
        """
        defaults = self._unrestricted._resolve(case.axes) or {}
        return replace(case, axes={**defaults, **case.axes})

    @functools.cached_property
    def _unrestricted(self) -> "Space":
        return Space.of(self.operator)

    @functools.cached_property
    def laws_out_of_reach(self) -> dict[str, str]:
        """Those whose further calls could leave the domain, each with an axis that is in the way."""
        limited = [axis.name for axis in self.operator.axes if self._is_narrowed(axis)]
        obstacles = {law.name: name for law in self.operator.laws for name in law.varies if name in limited}
        for law in self.operator.laws:
            for name, value in law.needs.items():
                axis = self.operator.axis(name)
                if isinstance(axis, Choice) and value not in self.domain.choices(axis):
                    obstacles[law.name] = name
        return obstacles

    def _is_narrowed(self, axis: Axis) -> bool:
        """Says whether the domain leaves out more of an axis than the operator does, whose own laws know its limits."""
        own = self._unrestricted.domain
        if isinstance(axis, Size) and own.ranges(axis) == self.domain.ranges(axis) and own.equal == self.domain.equal:
            return len(self.domain.relations_of(axis.name)) > len(own.relations_of(axis.name))
        return self.domain.limits(axis.name)

    def budget(self, usual: int) -> int:
        """Gives the cost up to which cases are drawn: the usual one, or more if the domain has only large cases."""
        smallest = self.nearest({})
        least = self.operator.cost(smallest.axes) if smallest else 0
        return max(usual, min(_SMALLEST_CASES_IN_A_BUDGET * least, LARGE_CASE // 4))

    def nearest(self, wanted: Axes, seed: int = 0, budget: int = LARGE_CASE, limit: int = LARGEST_CASE) -> Case | None:
        """The case closest to what is wanted; an axis that is left out takes its simplest value.

        Sizes are halved until the case costs no more than the budget, or the domain allows nothing smaller.
        """
        axes = self._resolve(wanted) or self._resolve_larger(wanted) or self._resolve_smaller(wanted)
        while axes is not None and (cost := self.operator.cost(axes)) > budget:
            sizes = self._largest_first(axes)
            halved = (self._resolve({**axes, name: self._halved(name, axes)}) for name in sizes)
            smaller = next((other for other in halved if other is not None and self.operator.cost(other) < cost), None)
            if smaller is None:
                break
            axes = smaller
        if axes is None or self.operator.cost(axes) > limit:
            return None
        return Case(operator=self.operator.name, axes=axes, seed=seed)

    def changed(self, case: Case, changes: Axes) -> Case | None:
        return self.nearest({**case.axes, **changes}, case.seed, LARGEST_CASE)

    def _largest_first(self, axes: Axes) -> list[str]:
        """Orders the sizes by how many of the domain's units they have. One tile of 128 is less than four heads."""
        units = {name: size / self._unit(name) for name, size in axes.items() if isinstance(size, int)}
        return sorted(units, key=lambda name: (-units[name], name))

    def _unit(self, name: str) -> int:
        """Gives the smallest positive value of a size, or 1 for another axis."""
        axis = self.operator.axis(name)
        return (self.domain.next_size(axis, 1, upwards=True) or 1) if isinstance(axis, Size) else 1

    def with_room(self, wanted: Axes, for_equations: bool = False) -> Axes:
        """Raises the sizes that would otherwise hold the wanted ones down, as `slots` does under `T<=slots`."""
        sizes = dict(wanted)
        for relation in self.domain.relations:
            for name in relation.names if relation.is_inequality or for_equations else ():
                if relation.holds(sizes):
                    break
                points = [point + step for point in relation.turning_points(name, sizes) for step in (-1, 0)]
                larger = [size for size in points if size > int(sizes[name]) and relation.holds(sizes | {name: size})]
                sizes[name] = min(larger, default=sizes[name])
        return sizes

    def _in_own_units(self, edge: Axes) -> Axes:
        """Enlarges an edge case of a few tiles, if the domain's sizes are so coarse that it would become one."""
        scaled = dict(edge)
        for name, size in edge.items():
            unit = self._unit(name)
            if unit >= _EDGE_TILE and int(size) > _EDGE_TILE:
                scaled[name] = max(int(size), unit * min(-(-int(size) // _EDGE_TILE), _MOST_UNITS) + int(size) % 2)
        return scaled

    def edge_cases(self, with_models: bool = False) -> list[Case]:
        edges = [*map(self._in_own_units, self.operator.edges), *(self.operator.details.models if with_models else ())]
        cases = (self.nearest(self.with_room(edge), seed) for seed, edge in enumerate(edges))
        return list({frozenset(case.axes.items()): case for case in cases if case is not None}.values())

    def _resolve_larger(self, wanted: Axes) -> dict[str, AxisValue] | None:
        """Tries larger sizes, for when an earlier one leaves a later one no way to meet a relation."""
        if not self.domain.relations:
            return None
        free = Space(self.operator, dataclasses.replace(self.domain, relations=[]))._resolve(wanted)
        return free and self._resolve(self.with_room(free, for_equations=True))

    def _resolve_smaller(self, wanted: Axes) -> dict[str, AxisValue] | None:
        """A size may call for more of a later one than the domain has."""
        for shift in (1, 2, 4, 8, 16):
            smaller = {name: -(-size >> shift) for name, size in wanted.items() if isinstance(size, int)}
            if axes := self._resolve({**wanted, **smaller}):
                return axes
        return None

    def _halved(self, name: str, axes: Axes) -> int:
        axis = self.operator.axis(name)
        assert isinstance(axis, Size)
        return self.domain.next_size(axis, (int(axes[name]) + 1) // 2, upwards=False) or int(axes[name])

    def _resolve(self, wanted: Axes) -> dict[str, AxisValue] | None:
        axes = CaseAxes()
        for axis in self.operator.axes:
            if not axis.when(axes):
                continue
            value = self._choice(axis, wanted, axes) if isinstance(axis, Choice) else self._size(axis, wanted, axes)
            if value is None:
                return None
            axes[axis.name] = value
        return dict(axes)

    def _choice(self, axis: Choice, wanted: Axes, axes: CaseAxes) -> str | None:
        allowed = [value for value in self.domain.choices(axis) if axis.is_valid(value, axes)]
        allowed = [value for value in allowed if axis.untied_sizes.get(value) not in self.domain.equal]
        if axis.name == "law":
            allowed = [value for value in allowed if value not in self.laws_out_of_reach]
        return next((value for value in allowed if value == wanted.get(axis.name)), allowed[0] if allowed else None)

    def _size(self, axis: Size, wanted: Axes, axes: CaseAxes) -> int | None:
        step = int(axes[axis.multiple_of]) if axis.multiple_of else 1
        least = axis.at_least(axes)
        others = self.domain.equal.get(axis.name), axis.must_equal(axes, self.domain.absent)
        if fixed := {int(axes[other]) for other in others if other and other in axes}:
            size = max(fixed)
            is_allowed = fixed == {self.domain.nearest_size(axis, size, step)} and size >= least
            return size if is_allowed and self._meets_relations(axis, size, axes) else None
        chosen = self.domain.nearest_size(axis, int(wanted.get(axis.name, axes.get(axis.defaults_to or "", 1))), step)
        if chosen is not None and chosen < least:
            chosen = self.domain.next_size(axis, least, upwards=True, step=step)
        # A divisor gives way to the sizes that it must divide, where the domain limits those.
        for multiple in self.operator.axes:
            if (
                chosen
                and isinstance(multiple, Size)
                and multiple.multiple_of == axis.name
                and self.domain.ranges(multiple)
            ):
                if not self.domain.nearest_size(multiple, 1, chosen):
                    total = self.domain.nearest_size(multiple, int(wanted.get(multiple.name, 1))) or 0
                    chosen = self.domain.nearest_size(axis, math.gcd(chosen, total), step)
        if chosen is None or self._meets_relations(axis, chosen, axes):
            return chosen
        fitting = (size for size in self._sizes_near(axis, chosen, axes, step) if size >= least)
        return next((size for size in fitting if self._meets_relations(axis, size, axes)), None)

    def _meets_relations(self, axis: Size, size: int, axes: Axes) -> bool:
        return all(relation.holds({**axes, axis.name: size}) for relation in self.domain.relations_of(axis.name))

    def _sizes_near(self, axis: Size, chosen: int, axes: Axes, step: int) -> list[int]:
        """Lists allowed sizes around the chosen one, and around those at which a relation begins to hold."""
        centres = {1, chosen}
        for relation in self.domain.relations_of(axis.name):
            if all(name in axes or name == axis.name for name in relation.names):
                centres.update(relation.turning_points(axis.name, axes))
                # For a size that must be a multiple of another.
                others = [int(axes[name]) for name in relation.names if name != axis.name]
                centres.update(max(chosen // other, 1) * other for other in others if other)
        sizes = set()
        for centre, direction in itertools.product(centres, (-1, 1)):
            size: int | None = centre
            for _ in range(_NEAR_SIZES):
                size = None if size is None else self.domain.next_size(axis, size, upwards=direction > 0, step=step)
                if size is not None:
                    sizes.add(size)
                    size += direction
        return sorted(sizes, key=lambda size: (size == 0, abs(size - chosen), size))
