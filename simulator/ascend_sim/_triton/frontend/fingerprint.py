"""Describes everything outside a kernel's arguments that the front end may read as it lowers the kernel.

Triton's own key leaves out file names, modules' attributes and, in some versions, the values of constexpr globals; a
cache that trusted it would simulate code that has since changed. Only what is known to be a plain value is described.
Anything else, such as a Python function that the kernel calls, makes the fingerprint incomplete.
"""

import ast
import functools
import inspect
import math
import os
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from triton.runtime import JITFunction

from ascend_sim._triton.frontend.later_language import Scope
from ascend_sim._triton.frontend.source import definition, dotted_name

ABSENT = "absent"
UNKNOWN = "unknown"
_MISSING = object()
_PLAIN_TYPES = (bool, int, float, complex, str, bytes, type(None), range, torch.dtype)
_LIBRARY_FOLDERS = (f"{Path(triton.__file__).parent}/", f"{Path(__file__).parents[2]}/")
_USUAL_LOOKUPS = (object.__getattribute__, type.__getattribute__, types.SimpleNamespace.__getattribute__)


@dataclass(frozen=True)
class _Reads:
    """The dotted names that a function's body reads, and the plain names that it assigns."""

    paths: tuple[tuple[str, ...], ...]  # such as ("tl", "math", "exp")
    assigned: frozenset[str]


@functools.lru_cache(maxsize=1024)
def _reads(source: str) -> _Reads:
    """Finds the dotted names in a function's body, but for those of its parameters."""
    function = ast.parse(source).body[0]
    assert isinstance(function, ast.FunctionDef)
    parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    paths = set()
    assigned = set()
    pending: list[ast.AST] = list(function.body)
    while pending:
        node = pending.pop()
        path = dotted_name(node)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            assigned.add(node.id)
        if path is None:
            pending += ast.iter_child_nodes(node)
        elif path[0] not in parameters:
            paths.add(path)
    return _Reads(tuple(sorted(paths)), frozenset(assigned))


def _is_tritons(module_name: object) -> bool:
    return str(module_name).partition(".")[0] == "triton"


@functools.lru_cache(maxsize=4096)
def _library_function(function: types.FunctionType) -> str | None:
    """Names a function of Triton's or of the simulator's. The file decides, since `functools.wraps` copies names."""
    code = function.__code__
    if not code.co_filename.startswith(_LIBRARY_FOLDERS):
        return None
    if wrapped := getattr(function, "__wrapped__", None):
        return _library_function(wrapped) if isinstance(wrapped, types.FunctionType) else None
    return f"{code.co_filename}:{code.co_firstlineno}"


def _could_be_read(name: str, value: object, scope: dict[str, Any]) -> bool:
    """Says whether Triton lets a kernel read this global."""
    return (
        isinstance(value, (tl.constexpr, tl.dtype, JITFunction, types.ModuleType, types.FunctionType))
        or name in scope.get("__annotations__", ())
        or "TRITON_ALLOW_NON_CONSTEXPR_GLOBALS" in os.environ
    )


def _attribute(owner: object, name: str) -> object:
    """Looks an attribute up without running the user's code. Where that cannot be done, returns the owner."""
    if type(owner) is types.ModuleType:
        if _is_tritons(owner.__name__):
            return getattr(owner, name, _MISSING)
        return vars(owner).get(name, owner if "__getattr__" in vars(owner) else _MISSING)
    if type(owner).__getattribute__ in _USUAL_LOOKUPS and not isinstance(owner, (tl.constexpr, tl.dtype, JITFunction)):
        return inspect.getattr_static(owner, name, owner)
    return owner


class Fingerprint:
    """A description of a kernel, of the kernels that it calls, and of the values that they read."""

    def __init__(self) -> None:
        self.is_complete = True
        self.functions: list[str] = []
        self.kernels: list[Any] = []  # the kernel itself and those that it calls
        # The description of each dotted name, by the position of the function that reads it.
        self.values: dict[tuple[str, str], str] = {}
        self._numbers: dict[int, int] = {}  # of the kernels met so far, by their ids

    def describe(self, thing: Any) -> str:
        """Returns text that changes whenever the thing does. If there is none, the fingerprint is incomplete."""
        kind = type(thing)
        if kind in _PLAIN_TYPES or isinstance(thing, (np.number, np.bool_, tl.dtype)):
            return f"{kind.__name__}({thing!r})"
        if kind is types.FunctionType and (name := _library_function(thing)):
            return name
        if kind is tl.constexpr:
            return f"constexpr({self.describe(thing.value)})"
        if kind in (tuple, list):
            return f"{kind.__name__}({', '.join(map(self.describe, thing))})"
        if kind is dict:
            return f"dict({self.describe(list(thing.items()))})"
        if isinstance(thing, JITFunction):
            return _library_function(thing.fn) or self._describe_kernel(thing)
        if kind.__name__ == "ConstexprFunction" and _is_tritons(kind.__module__):
            return self.describe(thing.fn)
        if kind is types.ModuleType and (thing is math or _is_tritons(thing.__name__)):
            return str(thing.__name__)
        if isinstance(thing, type) and (_is_tritons(thing.__module__) or thing in (*_PLAIN_TYPES, Scope)):
            return repr(thing)
        is_enum_of_tritons = _is_tritons(kind.__module__) and hasattr(kind, "__members__")
        if is_enum_of_tritons or (kind is types.BuiltinFunctionType and thing.__self__ is math):
            return repr(thing)
        self.is_complete = False
        return UNKNOWN

    def _describe_kernel(self, kernel: Any) -> str:
        """Adds a kernel to the fingerprint, once, and returns a short name for it."""
        function = kernel.fn
        position = str(definition(function))
        if id(kernel) not in self._numbers:
            self._numbers[id(kernel)] = len(self._numbers)
            self.kernels.append(kernel)
            defaults = self.describe([function.__defaults__, function.__kwdefaults__])
            reads = _reads(kernel.src)
            values = self._describe_reads(function, reads)
            self.functions.append(repr((position, kernel.src, kernel.noinline, defaults, values)))
            for name, value in values.items():
                # A local variable hides a global of its name, so a change of that global is no hazard.
                if name.partition(".")[0] not in reads.assigned:
                    self.values[position, name] = value
        # Two kernels from one factory have one position.
        return f"{position} {self._numbers[id(kernel)]}"

    def _describe_reads(self, function: types.FunctionType, reads: _Reads) -> dict[str, str]:
        """Describes each global and each variable of the closure that a function reads."""
        scope = function.__globals__
        annotations = scope.get("__annotations__", {})
        values = {}
        for root, *attributes in reads.paths:
            name = ".".join([root, *attributes])
            value = scope.get(root, _MISSING)
            # A local variable may have the name of any global of a script.
            if root not in reads.assigned or _could_be_read(root, value, scope):
                values[name] = self._describe_path(value, attributes)
                if root in annotations:
                    values[name] += f": {annotations[root]!r}"
            if root in function.__code__.co_freevars:
                values[f"{name} of the closure"] = self._describe_path(_from_closure(function, root), attributes)
        return values

    def _describe_path(self, value: object, attributes: list[str]) -> str:
        """Follows attributes from a value as far as that is safe, and describes what it reaches."""
        for attribute in attributes:
            inner = _MISSING if value is _MISSING else _attribute(value, attribute)
            if inner is value:
                break
            value = inner
        return ABSENT if value is _MISSING else self.describe(value)


def _from_closure(function: types.FunctionType, name: str) -> object:
    """Returns the value of a function's free variable, which may not be assigned yet."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    try:
        return cells[name].cell_contents
    except ValueError:
        return _MISSING


def fingerprint_of(kernel: Any) -> Fingerprint:
    fingerprint = Fingerprint()
    fingerprint.describe(kernel)
    return fingerprint
