"""Warns of names that triton-ascend 3.2.0 has and that 3.2.1 removed or moved."""

import ast
import functools
import linecache
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ascend_sim._session.findings import Finding, Location
from ascend_sim._triton.frontend.source import definition, dotted_name

_TL = "triton.language"
_OLD_LIBDEVICE = f"{_TL}.extra.ascend.libdevice"
_EXTENSION = f"{_TL}.extra.cann.extension"
_LIBDEVICE = f"{_TL}.extra.cann.libdevice"
_NOW_IN_EXTENSION = """compile_hint extract_slice get_element insert_slice multibuffer parallel
    sync_block_all sync_block_set sync_block_wait"""
_NOW_IN_LIBDEVICE = """atan atan2 div_rz finitef flip fmod ilogb isfinited isinf isnan ldexp log1p pow reciprocal relu
    round tan trunc"""
# Each old name, and the name that takes its place if there is one.
_SUCCESSORS: dict[str, str | None] = {
    **{f"{_TL}.{name}": f"{_EXTENSION}.{name}" for name in _NOW_IN_EXTENSION.split()},
    **{f"{_TL}.math.{name}": f"{_LIBDEVICE}.{name}" for name in _NOW_IN_LIBDEVICE.split()},
    **{
        f"{_OLD_LIBDEVICE}.{name}": f"{_EXTENSION}.{name}"
        for name in ("gather_out_to_ub", "index_put", "index_select_simd")
    },
    f"{_TL}.index_select": None,
    f"{_TL}.math.rint": f"{_LIBDEVICE}.nearbyint",
    f"{_TL}.tanh": f"{_LIBDEVICE}.tanh",
}


@dataclass(frozen=True)
class _Module:
    """What the source of a kernel's module says about the names that the kernel uses."""

    imports: dict[str, str]  # the full name behind each name that is imported without a condition
    probed: frozenset[object]  # the names that it looks for with `hasattr` or `getattr`, so it allows for their absence


@functools.lru_cache(maxsize=64)
def _read_module(source: str) -> _Module:
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return _Module({}, frozenset())  # The file has changed since it was imported.
    imports: dict[str, str] = {}
    for statement in tree.body:
        if isinstance(statement, ast.Import):
            imports |= {alias.asname: alias.name for alias in statement.names if alias.asname}
        elif isinstance(statement, ast.ImportFrom):
            imports |= {alias.asname or alias.name: f"{statement.module}.{alias.name}" for alias in statement.names}
    probed = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and dotted_name(node.func) in (("hasattr",), ("getattr",)):
            probed |= {argument.value for argument in node.args if isinstance(argument, ast.Constant)}
    return _Module(imports, frozenset(probed))


def _full_name(node: ast.AST, scope: dict[str, Any], module: _Module) -> str | None:
    """Returns a dotted name as it reads from `triton` on, or None if that may depend on the version."""
    path = dotted_name(node)
    if path is None:
        return None
    root, *attributes = path
    value = scope.get(root)
    if isinstance(value, types.ModuleType) and value.__name__ in ("triton", _TL):
        return ".".join([value.__name__, *attributes])
    if root in module.imports:
        return ".".join([module.imports[root], *attributes])
    return None


def _advice(name: str, call: ast.Call) -> str | None:
    """Says what has become of a function, or returns None if later versions still take this call."""
    if name == f"{_TL}.cast" and any(keyword.arg == "overflow_mode" for keyword in call.keywords):
        return f"`{name}` has no `overflow_mode` from triton-ascend 3.2.1 on. Use `{_EXTENSION}.cast` there"
    if name in _SUCCESSORS:
        successor = _SUCCESSORS[name]
    elif name.startswith(f"{_OLD_LIBDEVICE}."):
        successor = name.replace(_OLD_LIBDEVICE, _LIBDEVICE)
    else:
        return None
    advice = f"`{name}` is gone from triton-ascend 3.2.1 on"
    return f"{advice}. Use `{successor}` there" if successor else advice


def _warnings(function: types.FunctionType, source: str) -> Iterator[Finding]:
    """Looks at every call. Triton looks each name up, even in a branch that it does not compile."""
    start = definition(function)
    module = _read_module("".join(linecache.getlines(start.file)))
    for call in ast.walk(ast.parse(source)):
        if not isinstance(call, ast.Call):
            continue
        name = _full_name(call.func, function.__globals__, module)
        if name is None or name.rpartition(".")[2] in module.probed:
            continue
        if advice := _advice(name, call):
            location = Location(start.file, start.line + call.lineno - 1)
            yield Finding(kind="removed-name", severity="warning", message=advice, location=location)


@functools.lru_cache(maxsize=1024)
def removed_names(function: types.FunctionType, source: str) -> list[Finding]:
    """Returns a warning for each call in a kernel's function that later versions refuse. `source` starts at `def`."""
    return list(_warnings(function, source))
