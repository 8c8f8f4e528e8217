"""The valid cases of an operator inside a domain."""

import dataclasses
import functools
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from ascend_conformance._declaration.schema import OperatorSchema
from ascend_conformance._generation.relation_search import search_sizes
from ascend_conformance._generation.resolver import Resolver
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Axes, AxisValue, Case
from ascend_conformance._model.clauses import leaves_out_far
from ascend_conformance._model.domain import Domain

# In elements. References take several fp64 copies, and a worker is to stay under 2 GB.
LARGE_CASE = 1 << 23
LARGEST_CASE = 1 << 24
# Edge cases are written for tiles of about this size. A domain of coarser sizes gets up to three of its own units.
_EDGE_TILE = 32
_MOST_UNITS = 3
# Drawn cases may cost this many times the domain's smallest, so that they have several tiles, heads or requests.
_SMALLEST_CASES_IN_A_BUDGET = 8
_LARGEST_BUDGET = LARGE_CASE // 4
_SHRINK_FACTORS = (2, 4, 16, 256, 65536)
# The search for sizes that meet the relations: for the first solution, and then for each case.
_STEPS_FOR_A_FIRST_SOLUTION = 500
_STEPS_FOR_A_CASE = 25

_Resolved = dict[str, AxisValue]


@dataclass(frozen=True)
class Space:
    """An operator together with a domain. It finds the valid case that is closest to any wanted values."""

    operator: OperatorSchema
    domain: Domain

    @classmethod
    def of(
        cls, operator: OperatorSchema, clauses: Iterable[str] = (), unsupported_options: Collection[str] = ()
    ) -> "Space":
        """Adds clauses to the operator's own limits. An unsupported option keeps its default."""
        return cls(operator, Domain.of(operator.axes, [operator.domain, *clauses], unsupported_options))

    def __contains__(self, case: Case) -> bool:
        """Says whether a case, which may come from a file, is valid as it is."""
        if case.invalid and case.invalid not in self.operator.invalid:
            return False
        if case.earlier_case is not None and (case.invalid or case.earlier_case not in self):
            return False
        try:
            completed = self.completed(case)
            if self.operator.is_huge(completed):
                return self._has_huge_case(completed)
            axes = completed.axes
            resolved = self._resolver.resolve(axes)
        except ValueError:  # a size is not a number
            return False
        return resolved == axes and self.operator.cost(axes) <= LARGEST_CASE

    def _has_huge_case(self, case: Case) -> bool:
        """Says whether a huge case is in the domain, and is a whole number of valid items in dense tensors."""
        batch = self.operator.details.batch
        assert batch is not None
        item = batch.item_of(case)
        if case.invalid or case.earlier or self.operator.is_huge(item) or item not in self.unrestricted:
            return False
        is_whole = batch.repeated(item, int(case.axes[batch.count])) == case
        layouts = {case.axes.get(f"strides.{name}", "contiguous") for name in batch.tensors}
        is_dense = layouts == {"contiguous"} and case.axes.get("out") != "given"
        return is_whole and is_dense and case.axes in self.domain and not leaves_out_far(self.domain.clauses)

    def completed(self, case: Case) -> Case:
        """Gives each axis that a stored case lacks its default, since the case may be older than that axis.

        The default is the operator's, so that a case means the same in every domain.
        """
        defaults = self.unrestricted._resolver.resolve(case.axes) or {}
        if case.earlier_case is not None:
            case = replace(case, earlier=self.completed(case.earlier_case).axes)
        return replace(case, axes={**defaults, **case.axes})

    @functools.cached_property
    def unrestricted(self) -> "Space":
        """All the operator's cases."""
        return Space.of(self.operator)

    @functools.cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self.domain, self.laws_out_of_reach)

    @functools.cached_property
    def laws_out_of_reach(self) -> dict[str, str]:
        """The laws whose further calls could leave the domain, each with an axis that is in the way."""
        narrowed = [axis.name for axis in self.operator.axes if self._is_narrowed(axis)]
        obstacles = {}
        for law in self.operator.laws:
            for name in law.varies:
                if name in narrowed:
                    obstacles[law.name] = name
        for law in self.operator.laws:
            for name, value in law.needs.items():
                axis = self.operator.axis(name)
                if isinstance(axis, Choice) and value not in self.domain.choices(axis):
                    obstacles[law.name] = name
        return obstacles

    def _is_narrowed(self, axis: Axis) -> bool:
        """Says whether the domain leaves out more of an axis than the operator does, whose laws know its limits."""
        declared = self.unrestricted.domain
        has_same_ties = declared.equal == self.domain.equal
        if isinstance(axis, Size) and has_same_ties and declared.ranges(axis) == self.domain.ranges(axis):
            return len(self.domain.relations_of(axis.name)) > len(declared.relations_of(axis.name))
        return self.domain.limits(axis.name)

    def budget(self, usual: int) -> int:
        """Gives the cost up to which cases are drawn: the usual one, or more if the domain has only large cases."""
        smallest = self.closest_valid_case({})
        if smallest is None:
            return usual
        return max(usual, min(_SMALLEST_CASES_IN_A_BUDGET * self.operator.cost(smallest.axes), _LARGEST_BUDGET))

    def closest_valid_case(
        self, wanted: Axes, seed: int = 0, budget: int = LARGE_CASE, limit: int = LARGEST_CASE
    ) -> Case | None:
        """Gives the valid case that is closest to what is wanted. An axis that is left out takes its simplest value.

        Sizes are halved until the case costs no more than `budget`, or the domain allows nothing smaller.
        Gives None if no case is found that costs at most `limit`.
        """
        axes = (
            self._resolver.resolve(wanted)
            or self._resolve_larger(wanted)
            or self._resolve_smaller(wanted)
            or self._resolve_by_search(wanted)
        )
        if axes is None:
            return None
        while self.operator.cost(axes) > budget and (cheaper := self._with_one_size_halved(axes)):
            axes = cheaper
        if self.operator.cost(axes) > limit:
            return None
        return Case(operator=self.operator.name, axes=axes, seed=seed)

    def changed(self, case: Case, changes: Axes) -> Case | None:
        """Gives the valid case that is closest to this one with these changes. An earlier call changes with it."""
        changed = self.closest_valid_case({**case.axes, **changes}, case.seed, LARGEST_CASE)
        if changed is None or not case.earlier:
            return changed
        earlier = self.changed(changed, case.earlier_changes)
        return None if earlier is None or earlier == changed else replace(changed, earlier=earlier.axes)

    def edge_cases(self, with_models: bool = False) -> list[Case]:
        """Gives the operator's edge cases. Those that become equal are listed once.

        A user's own are kept as written wherever that is possible. All others are moved into the domain.
        """
        edges = [self._in_domain_units(edge) for edge in self.operator.edges]
        first_given = len(edges) - len(self.operator.given_edges)
        given = dict(enumerate(self.operator.given_edges, first_given))
        if with_models:
            edges += self.operator.details.models
        cases = {}
        for seed, edge in enumerate(edges):
            exact = self.case_with(given[seed], edge, seed) if seed in given else None
            if case := exact or self.closest_valid_case(self.with_room(edge), seed):
                cases[frozenset(case.axes.items())] = case
        return list(cases.values())

    def case_with(self, fixed: Axes, wanted: Axes, seed: int = 0, limit: int = LARGEST_CASE) -> Case | None:
        """Gives a valid case that has exactly the `fixed` values. Its other axes are close to the `wanted` ones."""
        values = {**wanted, **fixed}
        if "strides.out" in fixed:
            values.setdefault("out", "given")
        narrow = Space(self.operator, self.domain.with_fixed_sizes(fixed))
        case = narrow.closest_valid_case(values, seed, limit=limit)
        # Fixed sizes rule laws out, but only this case is fixed and not a law's further calls.
        axes = case and self._resolver.resolve({**case.axes, **fixed})
        if not axes or not fixed.items() <= axes.items():
            return None
        return Case(operator=self.operator.name, axes=axes, seed=seed)

    def with_room(self, wanted: Axes, for_equations: bool = False) -> Axes:
        """Raises the sizes that would otherwise hold the wanted ones down, as `slots` does under `T<=slots`."""
        sizes = dict(wanted)
        for relation in self.domain.relations:
            if not (relation.is_inequality or for_equations):
                continue
            for name in relation.names:
                if relation.holds(sizes):
                    break
                points = relation.turning_points(name, sizes)
                for size in sorted([*points, *(point - 1 for point in points)]):
                    if size > int(sizes[name]) and relation.holds(sizes | {name: size}):
                        sizes[name] = size
                        break
        return sizes

    def _unit(self, name: str) -> int:
        """Gives the smallest positive value of a size, or 1 for another axis."""
        axis = self.operator.axis(name)
        if isinstance(axis, Choice):
            return 1
        return self.domain.next_size(axis, 1, upwards=True) or 1

    def _in_domain_units(self, edge: Axes) -> Axes:
        """Enlarges an edge case of a few tiles, if the domain's sizes are so coarse that it would become one tile."""
        scaled = dict(edge)
        for name, size in edge.items():
            unit = self._unit(name)
            if unit >= _EDGE_TILE and isinstance(size, int) and size > _EDGE_TILE:
                tiles = min(math.ceil(size / _EDGE_TILE), _MOST_UNITS)
                # An odd size stays odd, so that it still ends in a partial tile.
                scaled[name] = max(size, tiles * unit + size % 2)
        return scaled

    def _with_one_size_halved(self, axes: Axes) -> _Resolved | None:
        """Halves the largest size that makes the case cheaper. Gives None if there is none."""
        # Sizes are compared in the domain's units: one tile of 128 is less than four heads.
        units = {name: size / self._unit(name) for name, size in axes.items() if isinstance(size, int)}
        for name in sorted(units, key=lambda name: (-units[name], name)):
            axis = self.operator.axis(name)
            assert isinstance(axis, Size)
            size = int(axes[name])
            half = self.domain.next_size(axis, (size + 1) // 2, upwards=False) or size
            halved = self._resolver.resolve({**axes, name: half})
            if halved is not None and self.operator.cost(halved) < self.operator.cost(axes):
                return halved
        return None

    @functools.cached_property
    def _without_relations(self) -> Resolver:
        return Space(self.operator, dataclasses.replace(self.domain, relations=[]))._resolver

    def _resolve_larger(self, wanted: Axes) -> _Resolved | None:
        """Tries larger sizes, for when an earlier one leaves a later one no way to meet a relation."""
        if not self.domain.relations:
            return None
        unrelated = self._without_relations.resolve(wanted)
        return unrelated and self._resolver.resolve(self.with_room(unrelated, for_equations=True))

    def _resolve_smaller(self, wanted: Axes) -> _Resolved | None:
        """Tries smaller sizes, for when a size that depends on another would fall outside the domain."""
        for factor in _SHRINK_FACTORS:
            smaller = {name: -(-size // factor) for name, size in wanted.items() if isinstance(size, int)}
            if axes := self._resolver.resolve({**wanted, **smaller}):
                return axes
        return None

    @functools.cached_property
    def _first_solution(self) -> _Resolved | None:
        """Small sizes that meet every relation. None if the relations seem to contradict each other."""
        start = self._without_relations.resolve({})
        return start and search_sizes(self._resolver, start, _STEPS_FOR_A_FIRST_SOLUTION)

    def _resolve_by_search(self, wanted: Axes) -> _Resolved | None:
        """Searches near the wanted sizes. If that finds nothing, the related sizes are those of the first solution."""
        if not self.domain.relations or self._first_solution is None:
            return None
        start = self._without_relations.resolve(wanted)
        if start and (found := search_sizes(self._resolver, start, _STEPS_FOR_A_CASE)):
            return found
        related = {name: size for name, size in self._first_solution.items() if self.domain.relations_of(name)}
        return self._resolver.resolve({**wanted, **related})
