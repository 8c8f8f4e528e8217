"""The valid cases of an operator inside a domain."""

import functools
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from ascend_conformance._cases.axes import Choice, Size
from ascend_conformance._cases.case import Axes, AxisValue, Case
from ascend_conformance._cases.domain import Domain
from ascend_conformance._operator import Operator

# In elements. References take several fp64 copies, and a worker is to stay under 2 GB.
LARGE_CASE = 1 << 23
LARGEST_CASE = 1 << 24


@dataclass(frozen=True)
class Space:
    operator: Operator
    domain: Domain

    @classmethod
    def of(cls, operator: Operator, clauses: Iterable[str] = (), absent: Collection[str] = ()) -> "Space":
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
        defaults = self._unrestricted._settle(case.axes) or {}
        return replace(case, axes={**defaults, **case.axes})

    @functools.cached_property
    def _unrestricted(self) -> "Space":
        return Space.of(self.operator)

    @functools.cached_property
    def laws_out_of_reach(self) -> dict[str, str]:
        """Those whose further calls could leave the domain, each with an axis that is in the way."""
        return {law.name: name for law in self.operator.laws for name in law.varies if self.domain.limits(name)}

    def nearest(self, wanted: Axes, seed: int = 0, budget: int = LARGE_CASE, limit: int = LARGEST_CASE) -> Case | None:
        """The case closest to what is wanted; an axis that is left out takes its simplest value.

        Sizes are halved until the case costs no more than the budget, or the domain allows nothing smaller.
        """
        axes = self._settle(wanted) or self._settle_smaller(wanted)
        while axes is not None and (cost := self.operator.cost(axes)) > budget:
            sizes = [name for _, name in sorted((-size, name) for name, size in axes.items() if isinstance(size, int))]
            halved = (self._settle({**axes, name: self._halved(name, axes)}) for name in sizes)
            smaller = next((other for other in halved if other is not None and self.operator.cost(other) < cost), None)
            if smaller is None:
                break
            axes = smaller
        if axes is None or self.operator.cost(axes) > limit:
            return None
        return Case(operator=self.operator.name, axes=axes, seed=seed)

    def changed(self, case: Case, changes: Axes) -> Case | None:
        return self.nearest({**case.axes, **changes}, case.seed, LARGEST_CASE)

    def edge_cases(self, with_models: bool = False) -> list[Case]:
        edges = [*self.operator.edges, *(self.operator.models if with_models else ())]
        cases = (self.nearest(edge, seed) for seed, edge in enumerate(edges))
        return list({frozenset(case.axes.items()): case for case in cases if case is not None}.values())

    def _settle_smaller(self, wanted: Axes) -> dict[str, AxisValue] | None:
        """A size may call for more of a later one than the domain has."""
        for shift in (1, 2, 4, 8, 16):
            smaller = {name: -(-size >> shift) for name, size in wanted.items() if isinstance(size, int)}
            if axes := self._settle({**wanted, **smaller}):
                return axes
        return None

    def _halved(self, name: str, axes: Axes) -> int:
        axis = self.operator.axis(name)
        assert isinstance(axis, Size)
        return self.domain.next_size(axis, (int(axes[name]) + 1) // 2, upwards=False) or int(axes[name])

    def _settle(self, wanted: Axes) -> dict[str, AxisValue] | None:
        axes: dict[str, AxisValue] = {}
        for axis in self.operator.axes:
            if not axis.when(axes):
                continue
            value = self._choice(axis, wanted, axes) if isinstance(axis, Choice) else self._size(axis, wanted, axes)
            if value is None:
                return None
            axes[axis.name] = value
        return axes

    def _choice(self, axis: Choice, wanted: Axes, axes: Axes) -> str | None:
        allowed = [value for value in self.domain.choices(axis) if axis.permits(value, axes)]
        if axis.name == "law":
            allowed = [value for value in allowed if value not in self.laws_out_of_reach]
        return next((value for value in allowed if value == wanted.get(axis.name)), allowed[0] if allowed else None)

    def _size(self, axis: Size, wanted: Axes, axes: Axes) -> int | None:
        step = int(axes[axis.multiple_of]) if axis.multiple_of else 1
        least = axis.at_least(axes)
        others = self.domain.equal.get(axis.name), axis.tied_to(axes, self.domain.absent)
        if fixed := {int(axes[other]) for other in others if other and other in axes}:
            size = max(fixed)
            return size if fixed == {self.domain.nearest_size(axis, size, step)} and size >= least else None
        chosen = self.domain.nearest_size(axis, int(wanted.get(axis.name, axes.get(axis.like or "", 1))), step)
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
        return chosen
