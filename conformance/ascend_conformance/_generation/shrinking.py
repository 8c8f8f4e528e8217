"""Makes a failing case small and plain.

This works on the case's axes, not on Hypothesis's record of draws, so that it also serves edge cases and stored ones,
and a crash or a hang can be given only a few attempts.
"""

import contextlib
from collections.abc import Callable, Iterator

import msgspec

from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Axes, Case


class OutOfAttempts(Exception):
    """Raised by the test of a candidate to end shrinking with the best case so far."""


class _Shrinker:
    def __init__(self, space: Space, case: Case, still_fails: Callable[[Case], bool]) -> None:
        self.best = case
        self._space, self._still_fails = space, still_fails
        self._tried = {case}
        self._choices = [axis for axis in space.operator.axes if isinstance(axis, Choice)]
        self._sizes = [axis for axis in space.operator.axes if isinstance(axis, Size)]

    def run(self) -> None:
        # The boldest steps come first, for faults that allow only a few attempts.
        plain = {axis.name: axis.simplest for axis in self._choices}
        ones = {axis.name: 1 for axis in self._sizes if self.best.axes.get(axis.name)}
        if not self._accept(plain | ones):
            self._accept(plain)
            self._accept(ones)
        while True:
            before = self.best
            for choice in self._choices:
                self._simplify(choice)
            for size in sorted(self._sizes, key=lambda size: -int(self.best.axes.get(size.name, 0))):
                self._reduce(size)
            self._try(msgspec.structs.replace(self.best, seed=0))
            if self.best == before:
                return

    def _rank(self, case: Case) -> tuple[int, int, int]:
        unusual = sum(axis.values.index(str(case.axes[axis.name])) for axis in self._choices if axis.name in case.axes)
        sizes = [int(case.axes[axis.name]) for axis in self._sizes if axis.name in case.axes]
        # 1 is plainer than 0: an empty tensor stays only if the fault needs it.
        return unusual, sum(size or 2 for size in sizes), case.seed

    def _try(self, case: Case | None) -> bool:
        if case is None or case in self._tried or self._rank(case) >= self._rank(self.best):
            return False
        self._tried.add(case)
        if not self._still_fails(case):
            return False
        self.best = case
        return True

    def _accept(self, changes: Axes) -> bool:
        return self._try(self._space.changed(self.best, changes))

    def _simplify(self, axis: Choice) -> None:
        if current := self.best.axes.get(axis.name):
            # Staying in the family keeps one fault from slipping into another with the same symptom.
            for value in (self._space.domain.choices(axis)[0], *axis.group_of(current)):
                if value == current or self._accept({axis.name: str(value)}):
                    return

    def _with_size(self, axis: Size, size: int) -> Axes:
        """Sizes that are multiples of this one keep their quotients, and those that are like it stay equal."""
        axes, changes = self.best.axes, {axis.name: size}
        for other in (other for other in self._sizes if other.name in axes):
            if other.multiple_of == axis.name:
                changes[other.name] = int(axes[other.name]) // int(axes[axis.name]) * size
            elif other.defaults_to == axis.name and axes[other.name] == axes[axis.name]:
                changes[other.name] = size
        return changes

    def _accept_size(self, axis: Size, size: int) -> bool:
        return self._accept(self._with_size(axis, size)) or self._accept({axis.name: size})

    def _reduce(self, axis: Size) -> None:
        if axis.name not in self.best.axes:
            return
        unit = int(self.best.axes[axis.multiple_of]) if axis.multiple_of else 1

        def current() -> int:
            return int(self.best.axes[axis.name]) // unit

        passing = 0
        for count in _ladder(current()):
            if self._accept_size(axis, count * unit):
                break
            passing = count
        while current() - passing > 1:
            middle = (current() + passing) // 2
            if not self._accept_size(axis, middle * unit) or current() > middle:
                passing = middle


def _ladder(size: int) -> Iterator[int]:
    """Smaller sizes, cheapest first: faults tend to begin at a power of two or just past one."""
    rungs = {1, 2, 3, *(2**power + extra for power in range(2, size.bit_length()) for extra in (-1, 0, 1))}
    yield from (rung for rung in sorted(rungs) if rung < size or (size, rung) == (0, 1))


def shrink(space: Space, case: Case, still_fails: Callable[[Case], bool]) -> Case:
    shrinker = _Shrinker(space, case, still_fails)
    with contextlib.suppress(OutOfAttempts):
        shrinker.run()
    return shrinker.best
