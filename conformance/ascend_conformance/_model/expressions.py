"""Expressions of sizes, such as `D//2` in a shape or `Hq/Hkv` in a domain."""

import ast
import functools
import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction

from msgspec import Struct

from ascend_conformance._model.case import Axes

Number = int | Fraction
Operations = Mapping[type[ast.operator], Callable[[Number, Number], Number]]

_LONGEST_EXPRESSION = 200
# A shape has whole numbers only, and must have a value even where a size is 0.
_IN_SHAPES: Operations = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: lambda left, right: left // max(right, 1),
}
# `/` is exact, so a ratio equals a whole number only if it divides. A division by 0 raises ZeroDivisionError.
IN_RELATIONS: Operations = {**_IN_SHAPES, ast.FloorDiv: operator.floordiv, ast.Div: Fraction, ast.Mod: operator.mod}
# A result seldom has an axis for every size, so only this fraction of their product is counted.
_SHARE_OF_ALL_SIZES = Fraction(1, 8)


class Expression:
    """Arithmetic on names and whole numbers. It is parsed, and never executed as Python."""

    def __init__(self, text: str, operations: Operations, proper_name: Callable[[str], str] = str) -> None:
        """Raises SyntaxError if the text is anything else. `proper_name` corrects the spelling of a size's name."""
        if len(text) > _LONGEST_EXPRESSION or "\0" in text:
            raise SyntaxError(text)
        tree = ast.parse(text, mode="eval").body
        self._operations = operations
        self.value = self._function_for(tree)
        self.names: list[str] = []
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = proper_name(node.id)
                self.names.append(node.id)

    def _function_for(self, node: ast.expr) -> Callable[[Axes], Number]:
        """Gives the function that computes one node from the sizes."""
        match node:
            case ast.Name():
                return lambda sizes: int(sizes[node.id])
            case ast.Constant(value=int(number)) if not isinstance(number, bool):
                return lambda sizes: number
            case ast.UnaryOp(op=ast.USub()):
                operand = self._function_for(node.operand)
                return lambda sizes: -operand(sizes)
            case ast.BinOp() if type(node.op) in self._operations:
                operation = self._operations[type(node.op)]
                left = self._function_for(node.left)
                right = self._function_for(node.right)
                return lambda sizes: operation(left(sizes), right(sizes))
        raise SyntaxError(ast.unparse(node))


@functools.cache
def _in_a_shape(text: str) -> Expression:
    try:
        return Expression(text, _IN_SHAPES)
    except SyntaxError:
        raise ValueError(f"{text!r} is not a size: use names, whole numbers, +, -, * and //, with no spaces") from None


def size_names(expression: str) -> list[str]:
    """Lists the sizes that one axis of a shape names. Raises ValueError if it is not an expression of sizes."""
    return list(_in_a_shape(expression).names)


def evaluate(expression: str, sizes: Axes) -> int:
    """Computes one axis of a shape."""
    return int(_in_a_shape(expression).value(sizes))


class ElementCount(Struct, frozen=True):
    """The cost of a case: the elements of these shapes, or a share of the product of these sizes if that is more."""

    shapes: list[list[str]]
    sizes: list[str]

    def __call__(self, axes: Axes) -> int:
        elements = 0
        for shape in self.shapes:
            elements += math.prod(max(evaluate(size, axes), 1) for size in shape)
        product = math.prod(max(int(axes.get(name, 1)), 1) for name in self.sizes)
        return max(elements, int(product * _SHARE_OF_ALL_SIZES))
