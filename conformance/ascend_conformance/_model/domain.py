"""An implementation's domain: the part of an operator's axes that cases must stay inside."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from ascend_conformance._errors import UsageError, unknown
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Axes
from ascend_conformance._model.layouts import FAR, LAST_CONTIGUOUS, PART_OF
from ascend_conformance._model.relations import Expression, Relation

UNBOUNDED = 2**62
_RANGE = re.compile(r"(\d{1,18})|(\d{0,18})\.\.(\d{0,18})(?::(\d{1,18}))?")
_CLAUSE = re.compile(r"([^=!<>]+)(==|=|!=|<=|>=|<|>)(.+)")
_SYNONYMS = {"fp16": "float16", "half": "float16", "bf16": "bfloat16", "fp32": "float32"}


def split_clauses(texts: Iterable[str]) -> list[str]:
    """One text may hold several clauses, set apart by spaces or semicolons."""
    tidy = (re.sub(r"\s*([=,:!<>*/%+]|-(?=\s))\s*", r"\1", text) for text in texts)
    tidy = (re.sub(r"\s*\.\.\s*(?=\d)", "..", text) for text in tidy)
    return [clause for text in tidy for clause in re.split(r"[\s;]+", text) if clause]


def axes_named(name: str, axes: Sequence[Axis]) -> list[Axis]:
    """`strides` and `values` stand for those of every tensor."""
    exact = [axis for axis in axes if name in (axis.name, axis.name.partition(".")[0])]
    return exact or [axis for axis in axes if name.lower() in (axis.name.lower(), axis.name.partition(".")[0].lower())]


def _parts_of(clause: str) -> tuple[str, str, str]:
    """Splits a clause into its left side, its comparison and its right side."""
    match = _CLAUSE.fullmatch(clause)
    if match is None:
        raise UsageError(f"{clause!r} is not of the form AXIS=VALUES, as in dtype=float16,bfloat16 or N=16..256:16")
    return match[1], match[2].replace("==", "="), match[3]


def is_about(clause: str, axes: Sequence[Axis]) -> bool:
    """Says whether the left side of a clause names one of these axes."""
    left = re.split(r"[=!<>]", clause)[0]
    return any(axes_named(name, axes) for name in re.findall(r"[^\W\d][\w.]*", left))


def _ranges_in(text: str) -> list[range] | None:
    """Reads a list of sizes and ranges. None if the text is something else."""
    ranges = []
    for item in filter(None, text.split(",")):
        match = _RANGE.fullmatch(item)
        if match is None or (match[4] and not int(match[4])):
            return None
        single, low, high, step = match.groups()
        ranges.append(range(int(single or low or 0), int(single or high or UNBOUNDED) + 1, int(step or 1)))
    return ranges


def _compared_with(comparison: str, size: int) -> list[range]:
    """Gives the sizes that compare in this way with one size."""
    below = range(size + 1 if comparison == "<=" else size)
    above = range(size if comparison == ">=" else size + 1, UNBOUNDED + 1)
    return [each for each, sign in ((below, "<"), (above, ">")) if sign in comparison or comparison == "!="]


def _first_of(sizes: range, bound: int, upwards: bool) -> int | None:
    steps = -((sizes.start - bound) // sizes.step) if upwards else (bound - sizes.start) // sizes.step
    steps = max(steps, 0) if upwards else min(steps, len(sizes) - 1)
    return sizes[steps] if 0 <= steps < len(sizes) else None


@dataclass
class Domain:
    axes: Sequence[Axis]
    clauses: list[str] = field(default_factory=list)
    equal: dict[str, str] = field(default_factory=dict)  # a size, and the earlier one that it must equal
    absent: set[str] = field(default_factory=set)  # options that are not offered
    relations: list[Relation] = field(default_factory=list)
    _choices: dict[str, list[str]] = field(default_factory=dict)
    _ranges: dict[str, list[list[range]]] = field(default_factory=dict)  # every clause holds; any of its ranges will do

    @classmethod
    def of(cls, axes: Sequence[Axis], texts: Iterable[str], absent: Collection[str] = ()) -> "Domain":
        domain = cls(axes, absent=set(absent))
        for axis in axes:
            if isinstance(axis, Choice) and axis.option in absent:
                domain._choices[axis.name] = [axis.simplest]
        clauses = list(dict.fromkeys(split_clauses(texts)))
        left_sides = [_parts_of(clause)[0] for clause in clauses]
        named_alone = {axis.name for name in left_sides if "." in name for axis in axes_named(name, axes)}
        for clause in clauses:
            domain._restrict(clause, named_alone)
        return domain

    def __contains__(self, axes: Axes) -> bool:
        """A choice that a case does not have counts as the simplest."""
        for axis in self.axes:
            if isinstance(axis, Choice):
                if axes.get(axis.name, axis.simplest) not in self.choices(axis):
                    return False
            elif not all(
                any(int(axes.get(axis.name, -1)) in sizes for sizes in ranges) for ranges in self.ranges(axis)
            ):
                return False
        are_equal = all(axes.get(name) == axes.get(other) for name, other in self.equal.items())
        return are_equal and all(relation.holds(axes) for relation in self.relations)

    def choices(self, axis: Choice) -> list[str]:
        return self._choices.get(axis.name, axis.values)

    def ranges(self, axis: Size) -> list[list[range]]:
        """What the clauses say of this size and of those that must equal it."""
        names = [axis.name, *(name for name, other in self.equal.items() if other == axis.name)]
        return [ranges for name in names for ranges in self._ranges.get(name, [])]

    def next_size(self, axis: Size, bound: int, *, upwards: bool, step: int = 1) -> int | None:
        """The allowed multiple of `step` that is nearest to `bound`, on one side of it."""
        own = range(-(-axis.lowest // step) * step, (axis.highest or UNBOUNDED) + 1, step)
        for _ in range(10_000):
            start = bound
            for ranges in ([own], *self.ranges(axis)):
                found = [size for sizes in ranges if (size := _first_of(sizes, bound, upwards)) is not None]
                if not found:
                    return None
                bound = min(found) if upwards else max(found)
            if bound == start:
                return bound
        return None

    def nearest_size(self, axis: Size, size: int, step: int = 1) -> int | None:
        found = [
            n for upwards in (True, False) if (n := self.next_size(axis, size, upwards=upwards, step=step)) is not None
        ]
        # An empty tensor is a poor stand-in for a small one.
        return min(found, key=lambda n: (n == 0 and size != 0, abs(n - size)), default=None)

    def limits(self, name: str) -> bool:
        """Whether it leaves out a choice, or a positive size below one that it has."""
        axis = next(axis for axis in self.axes if axis.name == name)
        if isinstance(axis, Choice):
            return self.choices(axis) != axis.values
        has_gaps = any(len(ranges) > 1 or ranges[0].step > 1 or ranges[0].start > 1 for ranges in self.ranges(axis))
        return has_gaps or name in (*self.equal, *self.equal.values()) or bool(self.relations_of(name))

    def relations_of(self, name: str) -> list[Relation]:
        return [relation for relation in self.relations if name in relation.names]

    def _restrict(self, clause: str, named_alone: Collection[str]) -> None:
        """Applies one clause. One for every tensor passes over the axes that other clauses name alone."""
        left, comparison, right = _parts_of(clause)
        axes = axes_named(left, self.axes)
        choices = [axis for axis in axes if isinstance(axis, Choice)]
        if not choices:
            self._restrict_sizes(clause, left, comparison, right)
        elif comparison not in ("=", "!="):
            raise UsageError(f"{clause} compares {left}, which is no size; list its values after = or !=")
        else:
            listed = _values_in(right, choices, left, is_negated=comparison == "!=")
            for axis in choices:
                is_overridden = "." not in left and axis.name in named_alone
                # Tensors have recipes of their own, and a list that names none of them leaves that tensor alone.
                if not is_overridden and (listed.intersection(axis.values) or len(choices) == 1):
                    kept = [value for value in self.choices(axis) if (value in listed) == (comparison == "=")]
                    if not kept:
                        raise UsageError(f"{clause} leaves no value of {axis.name} inside the domain")
                    self._choices[axis.name] = kept
        self.clauses.append(clause)

    def _size_named(self, name: str) -> Size:
        for axis in axes_named(name, self.axes):
            if isinstance(axis, Size):
                return axis
            raise UsageError(f"{name} is no size, so it cannot be compared with one")
        raise unknown("axis", name, dict.fromkeys(axis.name.partition(".")[0] for axis in self.axes))

    def _restrict_sizes(self, clause: str, left: str, comparison: str, right: str) -> None:
        ranges = _ranges_in(right)
        is_one_size = re.fullmatch(r"[\w.]+", left) and not left.isdigit()
        axis = self._size_named(left) if is_one_size else None
        if axis and ranges is not None and (comparison == "=" or right.isdigit()):
            self._ranges.setdefault(axis.name, []).append(
                ranges if comparison == "=" else _compared_with(comparison, int(right))
            )
            if self.next_size(axis, 0, upwards=True) is None:
                raise UsageError(f"{clause} leaves no value of {axis.name} inside the domain")
        elif axis and comparison == "=" and right.isidentifier():
            self._tie(axis, self._size_named(right))
        else:
            is_listed = ranges is not None and comparison in ("=", "!=")
            other = [each for each in ranges or () if each] if is_listed else self._expression(right)
            self.relations.append(Relation(clause, self._expression(left), comparison, other))

    def _expression(self, text: str) -> Expression:
        return Expression(text, lambda name: self._size_named(name).name)

    def _tie(self, axis: Size, other: Size) -> None:
        order = [each.name for each in self.axes]
        first, second = sorted((self.equal.get(name, name) for name in (axis.name, other.name)), key=order.index)
        if first != second:
            self.equal = {name: first if to == second else to for name, to in self.equal.items()} | {second: first}


def _values_in(text: str, axes: Sequence[Choice], name: str, is_negated: bool) -> set[str]:
    """Reads a list of values, in which a group's name stands for its members."""
    known = dict.fromkeys(value for axis in axes for value in axis.values)
    groups: dict[str, Sequence[str]] = {}
    if axes[0].name.startswith("strides."):
        groups["last_contiguous"] = [*LAST_CONTIGUOUS, *(value for value in known if value.startswith(PART_OF))]
        if is_negated:
            groups["far"] = FAR
    values: set[str] = set()
    for item in filter(None, text.split(",")):
        spelling = item.lower().removeprefix("torch.")
        matches = [value for value in known if value.lower() == _SYNONYMS.get(spelling, spelling)]
        if not matches and spelling not in groups:
            raise unknown(f"value of {name}", item, dict.fromkeys([*known, *groups]))
        values.update(groups.get(spelling, matches[:1]))
    return values
