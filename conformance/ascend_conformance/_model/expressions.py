"""Expressions of sizes, such as `D//2` or `Hkv*G`."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

_OPERATIONS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: lambda left, right: left // max(right, 1),
}


def size_names(expression: str) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(expression, mode="eval").body))
    except SyntaxError:
        nodes = []
    allowed = (ast.Name, ast.Load, ast.BinOp, *_OPERATIONS)
    if not nodes or not all(isinstance(n, allowed) or type(getattr(n, "value", None)) is int for n in nodes):
        raise ValueError(f"{expression!r} is not a size: use names, whole numbers, +, -, * and //, with no spaces")
    return [node.id for node in nodes if isinstance(node, ast.Name)]


def evaluate(expression: str, sizes: Mapping[str, Any]) -> int:
    def value(node: Any) -> int:
        if isinstance(node, ast.BinOp):
            return _OPERATIONS[type(node.op)](value(node.left), value(node.right))
        return int(sizes[node.id] if isinstance(node, ast.Name) else node.value)

    return int(sizes[expression]) if expression in sizes else value(ast.parse(expression, mode="eval").body)


class ElementCount(Struct, frozen=True):
    """The cost of a case: the elements of these shapes, or a share of the product of these sizes if that is more."""

    shapes: list[list[str]]
    sizes: list[str]

    def __call__(self, axes: Mapping[str, Any]) -> int:
        elements = sum(math.prod(max(evaluate(size, axes), 1) for size in shape) for shape in self.shapes)
        # A result may have every size, though it seldom does.
        return max(elements, math.prod(max(int(axes.get(name, 1)), 1) for name in self.sizes) // 8)
