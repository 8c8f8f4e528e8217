"""An implementation's domain: the part of an operator's axes that cases must stay inside."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from ascend_conformance._cases.axes import Axis, Choice, Size
from ascend_conformance._cases.case import Axes
from ascend_conformance._cases.layouts import LAST_CONTIGUOUS, PART_OF
from ascend_conformance._errors import UsageError, unknown

UNBOUNDED = 2**62
_RANGE = re.compile(r"(\d{1,18})|(\d{0,18})\.\.(\d{0,18})(?::(\d{1,18}))?")
_SYNONYMS = {"fp16": "float16", "half": "float16", "bf16": "bfloat16", "fp32": "float32"}


def split_clauses(texts: Iterable[str]) -> list[str]:
    """One text may hold several clauses, set apart by spaces or semicolons."""
    tidy = (re.sub(r"\s*([=,:])\s*", r"\1", text) for text in texts)
    tidy = (re.sub(r"\s*\.\.\s*(?=\d)", "..", text) for text in tidy)
    return [clause for text in tidy for clause in re.split(r"[\s;]+", text) if clause]


def axes_named(name: str, axes: Sequence[Axis]) -> list[Axis]:
    """`strides` and `values` stand for those of every tensor."""
    exact = [axis for axis in axes if name in (axis.name, axis.name.partition(".")[0])]
    return exact or [axis for axis in axes if name.lower() in (axis.name.lower(), axis.name.partition(".")[0].lower())]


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
    _choices: dict[str, list[str]] = field(default_factory=dict)
    _ranges: dict[str, list[list[range]]] = field(default_factory=dict)  # every clause holds; any of its ranges will do

    @classmethod
    def of(cls, axes: Sequence[Axis], texts: Iterable[str], absent: Collection[str] = ()) -> "Domain":
        domain = cls(axes, absent=set(absent))
        for axis in axes:
            if isinstance(axis, Choice) and axis.option in absent:
                domain._choices[axis.name] = [axis.simplest]
        for clause in dict.fromkeys(split_clauses(texts)):
            domain._restrict(clause)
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
        return all(axes.get(name) == axes.get(other) for name, other in self.equal.items())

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
        return has_gaps or name in (*self.equal, *self.equal.values())

    def _restrict(self, clause: str) -> None:
        name, _, text = clause.partition("=")
        if not name or not text:
            raise UsageError(f"{clause!r} is not of the form AXIS=VALUES, as in dtype=float16,bfloat16 or N=16..256:16")
        axes = axes_named(name, self.axes)
        if not axes:
            raise unknown("axis", name, dict.fromkeys(axis.name.partition(".")[0] for axis in self.axes))
        if isinstance(axes[0], Size):
            self._restrict_size(axes[0], text)
        else:
            self._restrict_choices([axis for axis in axes if isinstance(axis, Choice)], name, text)
        self.clauses.append(clause)

    def _restrict_choices(self, axes: Sequence[Choice], name: str, text: str) -> None:
        known = dict.fromkeys(value for axis in axes for value in axis.values)
        views = [value for value in known if value.startswith(PART_OF)]
        groups = {"last_contiguous": [*LAST_CONTIGUOUS, *views]} if axes[0].name.startswith("strides.") else {}
        wanted: set[str] = set()
        for item in filter(None, text.split(",")):
            spelling = item.lower().removeprefix("torch.")
            value = next((value for value in known if value.lower() == _SYNONYMS.get(spelling, spelling)), None)
            if value is None and spelling not in groups:
                raise unknown(f"value of {name}", item, [*known, *groups])
            wanted.update([value] if value else groups[spelling])
        for axis in axes:
            # Tensors have recipes of their own, and a list that names none of them leaves that tensor alone.
            if wanted.intersection(axis.values) or len(axes) == 1:
                self._choices[axis.name] = [value for value in self.choices(axis) if value in wanted]
                if not self._choices[axis.name]:
                    raise UsageError(f"{name}={text} leaves no value of {axis.name} inside the domain")

    def _restrict_size(self, axis: Size, text: str) -> None:
        other = next(iter(axes_named(text, self.axes)), None)
        if isinstance(other, Size):
            order = [each.name for each in self.axes]
            first, second = sorted((self.equal.get(n, n) for n in (axis.name, other.name)), key=order.index)
            if first != second:
                self.equal = {name: first if to == second else to for name, to in self.equal.items()} | {second: first}
            return
        ranges = []
        for item in filter(None, text.split(",")):
            match = _RANGE.fullmatch(item)
            if match is None or (match[4] and not int(match[4])):
                raise UsageError(
                    f"{item!r} in {axis.name}={text} is not a size, LOW..HIGH, LOW..HIGH:STEP or another size's name"
                )
            single, low, high, step = match.groups()
            ranges.append(range(int(single or low or 0), int(single or high or UNBOUNDED) + 1, int(step or 1)))
        self._ranges.setdefault(axis.name, []).append(ranges)
        if self.next_size(axis, 0, upwards=True) is None:
            raise UsageError(f"{axis.name}={text} leaves no value of {axis.name} inside the domain")
