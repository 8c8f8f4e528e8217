"""Makes a failing case small and plain.

This works on the case's axes, not on Hypothesis's record of draws. So it also serves edge cases and stored ones,
and a crash or a hang can be given only a few attempts.
"""

import contextlib
from collections.abc import Callable

import msgspec

from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Axes, Case

# A size of 0 counts as this, so that 1 is simpler: an empty tensor stays only if the fault needs it.
_COMPLEXITY_OF_EMPTY = 2


class OutOfAttempts(Exception):
    """Raised by the test of a candidate to end shrinking with the best case so far."""


class _Shrinker:
    """Keeps the simplest failing case so far in `best`."""

    def __init__(self, space: Space, case: Case, still_fails: Callable[[Case], bool]) -> None:
        self.best = case
        self._space = space
        self._still_fails = still_fails
        self._tried = {case}
        self._choices = [axis for axis in space.operator.axes if isinstance(axis, Choice)]
        self._sizes = [axis for axis in space.operator.axes if isinstance(axis, Size)]

    def run(self) -> None:
        """Simplifies one axis after the other, until a whole round changes nothing."""
        # The boldest steps come first, for faults that allow only a few attempts.
        plain = {axis.name: axis.simplest for axis in self._choices}
        ones = {axis.name: 1 for axis in self._sizes if self._size_of(axis.name)}
        if not self._try_changes(plain | ones):
            self._try_changes(plain)
            self._try_changes(ones)
        while True:
            before = self.best
            for choice in self._choices:
                self._simplify(choice)
            for size in sorted(self._sizes, key=lambda size: -self._size_of(size.name)):
                self._reduce(size)
            self._try(msgspec.structs.replace(self.best, seed=0))
            if self.best == before:
                return

    def _size_of(self, name: str) -> int:
        """Gives a size of the best case, or 0 if the case lacks it."""
        return int(self.best.axes.get(name, 0))

    def _complexity(self, case: Case) -> tuple[int, int, int]:
        """Orders cases: first by how unusual their choices are, then by their sizes, and then by their seed."""
        unusual = sum(axis.values.index(str(case.axes[axis.name])) for axis in self._choices if axis.name in case.axes)
        sizes = [int(case.axes[axis.name]) for axis in self._sizes if axis.name in case.axes]
        return unusual, sum(size or _COMPLEXITY_OF_EMPTY for size in sizes), case.seed

    def _try(self, case: Case | None) -> bool:
        """Makes a case the best one if it is simpler and still fails. Says whether it did."""
        if case is None or case in self._tried or self._complexity(case) >= self._complexity(self.best):
            return False
        self._tried.add(case)
        if not self._still_fails(case):
            return False
        self.best = case
        return True

    def _try_changes(self, changes: Axes) -> bool:
        return self._try(self._space.changed(self.best, changes))

    def _simplify(self, axis: Choice) -> None:
        """Tries the simplest value, and then the earlier values of the current one's group."""
        current = self.best.axes.get(axis.name)
        if not current:
            return
        # Staying in the group keeps one fault from turning into another that looks the same.
        for value in (self._space.domain.choices(axis)[0], *axis.group_of(current)):
            if value == current or self._try_changes({axis.name: str(value)}):
                return

    def _with_dependent_sizes(self, axis: Size, size: int) -> Axes:
        """Changes a size. Its multiples keep their quotients, and sizes that equal it by default stay equal."""
        old_size = self._size_of(axis.name)
        changes = {axis.name: size}
        for other in self._sizes:
            if other.name not in self.best.axes:
                continue
            if other.multiple_of == axis.name:
                changes[other.name] = self._size_of(other.name) // old_size * size
            elif other.defaults_to == axis.name and self._size_of(other.name) == old_size:
                changes[other.name] = size
        return changes

    def _try_size(self, axis: Size, size: int) -> bool:
        return self._try_changes(self._with_dependent_sizes(axis, size)) or self._try_changes({axis.name: size})

    def _reduce(self, axis: Size) -> None:
        """Finds the smallest size that still fails: first among likely sizes, and then by bisection."""
        if axis.name not in self.best.axes:
            return
        unit = self._size_of(axis.multiple_of) if axis.multiple_of else 1

        def failing() -> int:
            return self._size_of(axis.name) // unit

        passing = 0
        for count in _likely_thresholds(failing()):
            if self._try_size(axis, count * unit):
                break
            passing = count
        while failing() - passing > 1:
            middle = (failing() + passing) // 2
            # The domain may have moved the size back up, so a success need not reach the middle.
            if not self._try_size(axis, middle * unit) or failing() > middle:
                passing = middle


def _likely_thresholds(size: int) -> list[int]:
    """Lists simpler sizes, the cheapest first. Faults tend to begin at a power of two or next to one."""
    if size == 0:
        return [1]
    sizes = {1, 2, 3}
    for exponent in range(2, size.bit_length()):
        power = 2**exponent
        sizes.update((power - 1, power, power + 1))
    return sorted(each for each in sizes if each < size)


def shrink(space: Space, case: Case, still_fails: Callable[[Case], bool]) -> Case:
    """Gives the simplest case found for which `still_fails` is true. It is `case` itself if there is no other."""
    shrinker = _Shrinker(space, case, still_fails)
    with contextlib.suppress(OutOfAttempts):
        shrinker.run()
    return shrinker.best
