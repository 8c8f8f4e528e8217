"""Reports host code that draws a conclusion from elements which a kernel left unwritten.

Caches and padded buffers are often left so on purpose, and then logged or compared with a clone. So only an assertion
that rests on such elements is an error. Any other conclusion from them is a warning.
"""

import ast
import functools
import linecache
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from ascend_sim._device import allocator, taint
from ascend_sim._device.backend import host_view
from ascend_sim._device.copies import unwritten_elements
from ascend_sim._session.findings import Finding, KernelFault, Location
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session, is_inside_a_launch


def is_newly_left_unwritten(output: torch.Tensor) -> bool:
    """Says whether an output has never-written elements. To keep launches quick, each view is searched only once."""
    state = allocator.state_of(output.untyped_storage())
    if state.unwritten is None or state.unwritten_output is not None:
        return False
    layout = allocator.Layout.of(output)
    if layout in state.searched or layout.span > taint.MOST_ELEMENTS:
        return False
    state.searched.add(layout)
    return unwritten_elements(output) is not None


def wrap_functions(patches: Patches, wrappers: Mapping[str, Callable[..., Any]]) -> None:
    """Wraps methods of a tensor, and torch's functions of the same names. Each key is names with spaces between."""
    for names, wrapper in wrappers.items():
        for name in names.split():
            patches.wrap(torch.Tensor, name, wrapper)
            if not name.startswith("__") and hasattr(torch, name):
                patches.wrap(torch, name, wrapper)


def install(patches: Patches) -> None:
    """Wraps the functions of torch that pass a taint on, and those that draw a conclusion."""
    wrappers: dict[str, Callable[..., Any]] = {
        taint.ELEMENTWISE: taint.elementwise,
        taint.REDUCTIONS: taint.reduce,
        "item __bool__ __int__ __float__ __index__": _conclude,
    }
    wrap_functions(patches, wrappers)
    for name in taint.CONVERSIONS.split():
        patches.wrap(torch.Tensor, name, taint.convert)


def watch_comparisons(patches: Patches) -> None:
    """Wraps the tests for equality. In `assert_close(f(), g())`, Python finds the function before any launch."""
    wrap_functions(patches, {"equal allclose": _compare})
    patches.wrap(torch.testing, "assert_close", _compare)


def _caller() -> Location | None:
    """Returns the line that called the wrapper, or None if torch did, as it does to print a tensor."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("ascend_sim."):
        frame = frame.f_back
    if frame.f_globals.get("__name__", "").partition(".")[0] == "torch":
        return None
    return Location(frame.f_code.co_filename, frame.f_lineno)


@functools.lru_cache(maxsize=64)
def _asserting_lines(source: str) -> set[int]:
    """Returns the numbers of the lines that belong to an assertion."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return set()  # The file has changed since it was imported.
    lines: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert) or (isinstance(node, ast.Call) and _is_assert_method(node)):
            lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    return lines


def _is_assert_method(call: ast.Call) -> bool:
    return ast.unparse(call.func).startswith("self.assert")


def compared_pair(arguments: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
    """Returns the two sides of a comparison, which may be passed by name."""
    named = [options[name] for name in ("actual", "input", "expected", "other") if name in options]
    return [*arguments, *named][:2]


def _report(source: Finding, function: Callable[..., Any], *, is_sure: bool) -> None:
    """Reports that the result of `function` depends on never-written memory."""
    __tracebackhide__ = True
    session = Session.active
    caller = _caller()
    if session is None or caller is None or is_inside_a_launch():
        return
    message = f"{source.message}. The host then relies on such elements, in `{function.__name__}`. "
    message += "Write them, or leave them out of the check"
    finding = replace(source, message=message)
    source_text = "".join(linecache.getlines(caller.file))
    is_assertion = caller.line in _asserting_lines(source_text) or function.__name__ == "assert_close"
    if not (is_sure and is_assertion and source.severity == "error"):
        session.warn(replace(finding, severity="warning"))
    elif not session.goes_past(finding):
        with session.watching():
            raise KernelFault(finding)


def _conclude(method: Callable[..., Any], tensor: torch.Tensor) -> Any:
    """Wraps a method that turns a tensor into a Python value."""
    __tracebackhide__ = True
    result = method(tensor)
    if found := taint.taint_of(tensor):
        # In inference mode, torch does not count the writes that may have cleaned a result.
        _report(found.source, method, is_sure=not tensor.is_inference())
    return result


def _compare(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Wraps a test for equality. One that fails needs no report, and a clone does equal its source."""
    __tracebackhide__ = True
    result = function(*arguments, **options)
    pair = [each for each in compared_pair(arguments, options) if allocator.is_in_host_memory(each)]
    if result is False or len(pair) < 2 or pair[0].shape != pair[1].shape:
        return result
    for tensor, other in zip(pair, reversed(pair)):
        if not (found := taint.taint_of(tensor)):
            continue
        if _are_separate_allocations(tensor, other):
            _report(found.source, function, is_sure=True)
        elif _meets_real_nan(tensor, other):
            _report(found.source, function, is_sure=False)
    return result


def _are_separate_allocations(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    """Says whether neither tensor's never-written memory can be a copy of the other's."""
    mine = allocator.allocation_of(tensor)
    theirs = allocator.allocation_of(other)
    return mine is not None and theirs is not None and mine is not theirs


def _meets_real_nan(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    """Says whether a never-written float passed for a NaN of `other` that does not look like a copy of it."""
    flags = unwritten_elements(tensor)
    if flags is None or not other.is_floating_point():
        return False
    values = host_view(other)[torch.from_numpy(flags.copy())]
    return not allocator.is_poison(allocator.bytes_of(values.untyped_storage())).all()
