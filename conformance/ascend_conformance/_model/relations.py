"""Conditions that relate sizes to each other, such as `Skv>=Sq`, `Hq=2*Hkv` or `Hq/Hkv=1..16`."""

import ast
import bisect
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ascend_conformance._errors import UsageError

Sizes = Mapping[str, int | str]
_Number = int | Fraction
_LONGEST_EXPRESSION = 200
_LARGEST_SIZE = 1 << 40
_OPERATIONS: dict[type, Callable[[_Number, _Number], _Number]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: Fraction,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_COMPARISONS: dict[str, Callable[[_Number, _Number], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Expression:
    """Arithmetic on sizes. `/` is exact, so that a ratio equals a whole number only if it divides."""

    def __init__(self, text: str, spelling: Callable[[str], str]) -> None:
        """`spelling` gives the proper name of a size, or raises an error."""
        self._tree = _parsed(text)
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Name):
                node.id = spelling(node.id)
        self.names = [node.id for node in ast.walk(self._tree) if isinstance(node, ast.Name)]

    def value(self, sizes: Sizes) -> _Number:
        return _value(self._tree, sizes)


def _parsed(text: str) -> ast.expr:
    try:
        tree = ast.parse(text, mode="eval").body if len(text) <= _LONGEST_EXPRESSION else None
    except (SyntaxError, ValueError):
        tree = None
    allowed = (ast.Name, ast.Load, ast.BinOp, *_OPERATIONS)
    if tree is not None and all(isinstance(node, allowed) or _is_whole_number(node) for node in ast.walk(tree)):
        return tree
    raise UsageError(f"{text!r} is not a size, LOW..HIGH, LOW..HIGH:STEP or an expression of sizes such as 2*Hkv")


def _is_whole_number(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int


def _value(node: ast.expr, sizes: Sizes) -> _Number:
    if isinstance(node, ast.BinOp):
        return _OPERATIONS[type(node.op)](_value(node.left, sizes), _value(node.right, sizes))
    if isinstance(node, ast.Name):
        return int(sizes[node.id])
    return int(ast.literal_eval(node))


@dataclass(frozen=True)
class Relation:
    """Compares an expression with another, or with a list of ranges."""

    clause: str
    left: Expression
    comparison: str
    right: Expression | Sequence[range]

    @property
    def names(self) -> list[str]:
        return [*self.left.names, *(self.right.names if isinstance(self.right, Expression) else ())]

    @property
    def is_inequality(self) -> bool:
        return self.comparison not in ("=", "!=")

    def holds(self, sizes: Sizes) -> bool:
        """Says whether the sizes meet it. Those that lack one of its names do."""
        if not all(name in sizes for name in self.names):
            return True
        try:
            left = self.left.value(sizes)
            if isinstance(self.right, Expression):
                return _COMPARISONS[self.comparison](left, self.right.value(sizes))
        except ZeroDivisionError:
            return False
        is_inside = left == int(left) and any(int(left) in each for each in self.right)
        return is_inside == (self.comparison == "=")

    def turning_points(self, name: str, sizes: Sizes) -> Iterator[int]:
        """Yields the values of one size at which the two sides meet, the others staying as they are."""
        limits = [self.right] if isinstance(self.right, Expression) else [n for r in self.right for n in (r[0], r[-1])]
        for limit in limits:

            def is_above(size: int, limit: Expression | int = limit) -> bool:
                changed = {**sizes, name: size}
                return self.left.value(changed) > (limit if isinstance(limit, int) else limit.value(changed))

            try:
                at_first = is_above(1)
                yield bisect.bisect_left(range(_LARGEST_SIZE), True, lo=1, key=lambda n: is_above(n) != at_first)
            except ZeroDivisionError:
                continue
