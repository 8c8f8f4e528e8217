"""Conditions that relate sizes to each other, such as `Skv>=Sq`, `Hq=2*Hkv` or `Hq/Hkv=1..16`."""

import bisect
import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ascend_conformance._model.case import Axes
from ascend_conformance._model.expressions import Expression, Number

_LARGEST_SIZE = 1 << 40
_COMPARISONS: dict[str, Callable[[Number, Number], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Relation:
    """Compares an expression with another, or with a list of ranges."""

    left: Expression
    comparison: str
    right: Expression | Sequence[range]

    @functools.cached_property
    def names(self) -> list[str]:
        """The sizes that it relates."""
        if isinstance(self.right, Expression):
            return self.left.names + self.right.names
        return self.left.names

    @property
    def is_inequality(self) -> bool:
        return self.comparison not in ("=", "!=")

    def holds(self, sizes: Axes) -> bool:
        """Says whether the sizes meet the relation. They do if they lack one of its names."""
        for name in self.names:
            if name not in sizes:
                return True
        try:
            left = self.left.value(sizes)
            if isinstance(self.right, Expression):
                return _COMPARISONS[self.comparison](left, self.right.value(sizes))
        except ZeroDivisionError:
            return False
        is_listed = left == int(left) and any(int(left) in listed for listed in self.right)
        return is_listed if self.comparison == "=" else not is_listed

    def turning_points(self, name: str, sizes: Axes) -> list[int]:
        """Lists the values of one size at which the two sides meet, while the other sizes stay as they are."""
        limits: list[Expression | int] = []
        if isinstance(self.right, Expression):
            limits.append(self.right)
        else:
            for listed in self.right:
                limits += [listed[0], listed[-1]]
        points = []
        for limit in limits:
            with contextlib.suppress(ZeroDivisionError):
                points.append(self._crossing(name, sizes, limit))
        return points

    def _crossing(self, name: str, sizes: Axes, limit: Expression | int) -> int:
        """Finds, by bisection, the first size at which the left side is on the other side of a limit than at 1."""
        changed = dict(sizes)

        def is_above(size: int) -> bool:
            changed[name] = size
            return self.left.value(changed) > (limit if isinstance(limit, int) else limit.value(changed))

        is_above_at_first = is_above(1)
        return bisect.bisect_left(range(_LARGEST_SIZE), True, lo=1, key=lambda n: is_above(n) != is_above_at_first)
