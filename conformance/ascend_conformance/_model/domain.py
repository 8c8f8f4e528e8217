"""An implementation's domain: the part of an operator's axes that cases must stay inside."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from ascend_conformance._errors import UsageError, unknown
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Axes
from ascend_conformance._model.clauses import Clause, axes_named, parse_clause, parse_values, split_clauses
from ascend_conformance._model.expressions import IN_RELATIONS, Expression
from ascend_conformance._model.relations import Relation
from ascend_conformance._model.size_ranges import UNBOUNDED, compared_with, first_from, parse_ranges

# Two ranges with different steps may have no size in common, and the search for one must end.
_MOST_SEARCH_STEPS = 10_000


def _with_own_clause(clauses: Iterable[Clause], axes: Sequence[Axis]) -> set[str]:
    """Gives the axes that clauses for one tensor name, as `strides.k=padded` does."""
    return {axis.name for clause in clauses if "." in clause.left for axis in axes_named(clause.left, axes)}


@dataclass
class Domain:
    """The values that a list of clauses leaves for each axis, and the relations that it sets among sizes."""

    axes: Sequence[Axis]
    clauses: list[str] = field(default_factory=list)
    equal: dict[str, str] = field(default_factory=dict)  # a size, and the earlier one that it must equal
    unsupported_options: set[str] = field(default_factory=set)  # the options that the implementation does not support
    relations: list[Relation] = field(default_factory=list)
    _choices: dict[str, list[str]] = field(default_factory=dict)
    # One list for each clause on a size. The size must be in some range of every list.
    _ranges: dict[str, list[list[range]]] = field(default_factory=dict)

    @classmethod
    def of(cls, axes: Sequence[Axis], texts: Iterable[str], unsupported_options: Collection[str] = ()) -> "Domain":
        """Reads texts in the syntax of `--only`. Raises UsageError for a clause that is wrong or leaves no value."""
        domain = cls(axes, unsupported_options=set(unsupported_options))
        for axis in axes:
            if isinstance(axis, Choice) and axis.option in unsupported_options:
                domain._choices[axis.name] = [axis.simplest]
        clauses = [parse_clause(text) for text in dict.fromkeys(split_clauses(texts))]
        for number, clause in enumerate(clauses):
            if choices := [axis for axis in axes_named(clause.left, axes) if isinstance(axis, Choice)]:
                earlier, later = _with_own_clause(clauses[:number], axes), _with_own_clause(clauses[number:], axes)
                domain._restrict_choices(clause, choices, earlier, later)
            else:
                domain._restrict_sizes(clause)
            domain.clauses.append(clause.text)
        return domain

    def __contains__(self, axes: Axes) -> bool:
        """Says whether a case's axes meet every clause. A choice that the case lacks counts as the simplest."""
        for axis in self.axes:
            if isinstance(axis, Choice):
                is_allowed = axes.get(axis.name, axis.simplest) in self.choices(axis)
            else:
                is_allowed = self._is_in_ranges(axis, int(axes.get(axis.name, -1)))
            if not is_allowed:
                return False
        are_equal = all(axes.get(name) == axes.get(other) for name, other in self.equal.items())
        return are_equal and all(relation.holds(axes) for relation in self.relations)

    def with_fixed_sizes(self, values: Axes) -> "Domain":
        """Gives the part of the domain in which each size among these values has that value. It may be empty."""
        ranges = dict(self._ranges)
        for name, size in values.items():
            if isinstance(size, int):
                ranges[name] = [*ranges.get(name, []), [range(size, size + 1)]]
        return replace(self, _ranges=ranges)

    def _is_in_ranges(self, axis: Size, size: int) -> bool:
        return all(any(size in sizes for sizes in ranges) for ranges in self.ranges(axis))

    def choices(self, axis: Choice) -> list[str]:
        """Lists the allowed values, the simplest first."""
        return self._choices.get(axis.name, axis.values)

    def with_equal_sizes(self, name: str) -> list[str]:
        """Lists a size, and the later ones that must equal it."""
        return [name] + [later for later, earlier in self.equal.items() if earlier == name]

    def ranges(self, axis: Size) -> list[list[range]]:
        """Gives the ranges of each clause on this size, and on those that must equal it."""
        found = []
        for name in self.with_equal_sizes(axis.name):
            found += self._ranges.get(name, [])
        return found

    def next_size(self, axis: Size, bound: int, *, upwards: bool, step: int = 1) -> int | None:
        """Gives the first allowed multiple of `step` on the way up or down from `bound`, which may be `bound`."""
        first_multiple = -(-axis.lowest // step) * step
        multiples = range(first_multiple, (axis.highest or UNBOUNDED) + 1, step)
        conditions = [[multiples], *self.ranges(axis)]
        if len(conditions) == 1:
            return first_from(multiples, bound, upwards)
        # Each condition in turn moves the bound to a size that meets it, until none has to move it.
        for _ in range(_MOST_SEARCH_STEPS):
            start = bound
            for ranges in conditions:
                firsts = [first_from(sizes, bound, upwards) for sizes in ranges]
                found = [size for size in firsts if size is not None]
                if not found:
                    return None
                bound = min(found) if upwards else max(found)
            if bound == start:
                return bound
        return None

    def nearest_size(self, axis: Size, size: int, step: int = 1) -> int | None:
        """Gives the allowed multiple of `step` that is nearest to a size, and the larger one of two as near."""
        above = self.next_size(axis, size, upwards=True, step=step)
        below = self.next_size(axis, size, upwards=False, step=step)
        if above is None:
            return below
        # An empty tensor is a poor substitute for a small one.
        if not below:
            return above
        return above if above - size <= size - below else below

    def limits(self, name: str) -> bool:
        """Says whether the domain leaves out a choice, or a positive size below one that it allows."""
        axis = next(axis for axis in self.axes if axis.name == name)
        if isinstance(axis, Choice):
            return self.choices(axis) != axis.values
        has_gaps = any(len(ranges) > 1 or ranges[0].step > 1 or ranges[0].start > 1 for ranges in self.ranges(axis))
        is_tied = name in self.equal or name in self.equal.values()
        return has_gaps or is_tied or bool(self.relations_of(name))

    def relations_of(self, name: str) -> list[Relation]:
        return [relation for relation in self.relations if name in relation.names]

    def _restrict_choices(
        self, clause: Clause, axes: Sequence[Choice], named_earlier: Collection[str], named_later: Collection[str]
    ) -> None:
        """Applies a clause on choices.

        A clause for one tensor overrides an earlier one for all tensors. A later one for all tensors narrows it if that
        leaves a value, so that `--only` can narrow the domain that an implementation states.
        """
        is_for_all = "." not in clause.left
        if clause.comparison not in ("=", "!="):
            raise UsageError(f"{clause.text} compares {clause.left}, which is no size; list its values after = or !=")
        listed = parse_values(clause, axes)
        for axis in axes:
            if is_for_all and axis.name in named_later:
                continue
            # Tensors have recipes of their own. A list that names none of a tensor's leaves that tensor alone.
            if len(axes) > 1 and listed.isdisjoint(axis.values):
                continue
            # An unsupported option has no tensor for a clause on all tensors to apply to.
            if len(axes) > 1 and axis.option in self.unsupported_options:
                continue
            if clause.comparison == "=":
                kept = [value for value in self.choices(axis) if value in listed]
            else:
                kept = [value for value in self.choices(axis) if value not in listed]
            if not kept and is_for_all and axis.name in named_earlier:
                continue
            if not kept:
                raise UsageError(f"{clause.text} leaves no value of {axis.name} inside the domain")
            self._choices[axis.name] = kept

    def _restrict_sizes(self, clause: Clause) -> None:
        """Applies a clause on sizes: as ranges of one size or a tie of two where it can, and else as a relation."""
        ranges = parse_ranges(clause.right)
        if re.fullmatch(r"[\w.]+", clause.left) and not clause.left.isdigit():
            axis = self._size_named(clause.left)
            if ranges is not None and clause.comparison == "=":
                return self._add_ranges(clause, axis, ranges)
            if ranges is not None and clause.right.isdigit():
                return self._add_ranges(clause, axis, compared_with(clause.comparison, int(clause.right)))
            if clause.comparison == "=" and clause.right.isidentifier():
                return self._tie(axis, self._size_named(clause.right))
        right: Expression | list[range]
        if ranges is not None and clause.comparison in ("=", "!="):
            right = list(filter(None, ranges))
        else:
            right = self._expression(clause.right)
        relation = Relation(self._expression(clause.left), clause.comparison, right)
        if not relation.names:
            raise UsageError(f"{clause.text} names no size. Write a clause such as Skv>=Sq")
        self.relations.append(relation)

    def _add_ranges(self, clause: Clause, axis: Size, ranges: list[range]) -> None:
        self._ranges.setdefault(axis.name, []).append(ranges)
        if self.next_size(axis, 0, upwards=True) is None:
            raise UsageError(f"{clause.text} leaves no value of {axis.name} inside the domain")

    def _size_named(self, name: str) -> Size:
        named = axes_named(name, self.axes)
        if not named:
            raise unknown("axis", name, dict.fromkeys(axis.name.partition(".")[0] for axis in self.axes))
        if not isinstance(named[0], Size):
            raise UsageError(f"{name} is no size, so it cannot be compared with one")
        return named[0]

    def _expression(self, text: str) -> Expression:
        try:
            return Expression(text, IN_RELATIONS, lambda name: self._size_named(name).name)
        except SyntaxError:
            raise UsageError(
                f"{text!r} is not a size, LOW..HIGH, LOW..HIGH:STEP or an expression of sizes such as 2*Hkv"
            ) from None

    def _tie(self, axis: Size, other: Size) -> None:
        """Makes two sizes equal. All sizes that are equal point to the earliest of them."""
        order = [each.name for each in self.axes]
        tied = [self.equal.get(name, name) for name in (axis.name, other.name)]
        earlier, later = sorted(tied, key=order.index)
        if earlier != later:
            for name in self.with_equal_sizes(later):
                self.equal[name] = earlier
