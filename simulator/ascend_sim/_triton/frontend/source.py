"""Where a kernel is in its source file, and the names that it reads."""

import ast
import functools
import inspect
import re
from typing import Any

from ascend_sim._session.findings import Location


def dotted_name(node: ast.AST) -> tuple[str, ...] | None:
    """Returns the parts of a dotted name, or None if the node is anything else."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (owner := dotted_name(node.value)):
        return (*owner, node.attr)
    return None


@functools.lru_cache(maxsize=1024)
def definition(function: Any) -> Location:
    """Returns the line of the `def`, which comes after any decorators."""
    lines, first = inspect.getsourcelines(function)
    offset = next(number for number, line in enumerate(lines) if re.match(r"\s*def ", line))
    return Location(function.__code__.co_filename, first + offset)
