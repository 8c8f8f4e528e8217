"""A key for everything that a kernel's TTIR depends on.

Triton's own key leaves out file names and, in some versions, the values of constexpr globals; a cache that trusted
it would simulate code that has since been edited.
"""

import ast
import inspect
import textwrap
import types
import uuid
from collections.abc import Iterator
from typing import Any

_ABSENT = object()


def _is_library(thing: Any) -> bool:
    module = thing.__name__ if isinstance(thing, types.ModuleType) else getattr(thing, "__module__", None)
    return str(module).partition(".")[0] in ("triton", "math", "builtins", "torch", "numpy")


def _resolve(node: ast.AST, scope: dict[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return scope.get(node.id, _ABSENT)
    if isinstance(node, ast.Attribute) and (owner := _resolve(node.value, scope)) is not _ABSENT:
        return inspect.getattr_static(owner, node.attr, _ABSENT) if not _is_library(owner) else _ABSENT
    return _ABSENT


def _describe_function(function: types.FunctionType, source: str, seen: set[int]) -> Iterator[str]:
    yield f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}\n{source}"
    scope = function.__globals__ | inspect.getclosurevars(function).nonlocals  # type: ignore[operator]
    for node in ast.walk(ast.parse(source)):
        if (used := _resolve(node, scope)) is not _ABSENT:
            yield from describe(used, seen)


def describe(thing: Any, seen: set[int]) -> Iterator[str]:
    function = getattr(thing, "fn", thing) if hasattr(type(thing), "cache_key") else thing
    if isinstance(thing, types.ModuleType):
        yield thing.__name__
    elif isinstance(thing, (tuple, list)):
        yield f"{type(thing).__name__}{getattr(thing, '_fields', len(thing))}"
        for item in thing:
            yield from describe(item, seen)
    elif type(thing).__name__ == "constexpr":
        yield from describe(thing.value, seen)
    elif isinstance(function, types.FunctionType):
        yield f"{function.__module__}.{function.__qualname__}"
        if id(thing) not in seen and not _is_library(function):
            seen.add(id(thing))
            try:
                source = getattr(thing, "src", None) or textwrap.dedent(inspect.getsource(function))
                yield from _describe_function(inspect.unwrap(function), source, seen)
            except (OSError, SyntaxError, ValueError):
                yield uuid.uuid4().hex
    elif isinstance(thing, (int, float, str, type(None))) or _is_library(thing):
        yield repr(thing)
    else:
        # Nothing says that another object is the same in the next process, so its kernel is not shared.
        yield uuid.uuid4().hex
