"""Reports host code that draws a conclusion from never-written memory which a kernel has copied.

The copy itself is no fault, and neither is moving or slicing it. But a test such as `(out >= 0).all()` would pass on
the poison and fail on a device. torch is patched only once a kernel has made such a copy, since few kernels do.
"""

import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from ascend_sim._device import allocator, outputs
from ascend_sim._device.copies import poison_like, unwritten_elements
from ascend_sim._device.outputs import compared_pair
from ascend_sim._session.findings import Finding, KernelFault
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session, is_inside_a_launch

_CONCLUSIONS = "item __bool__ __int__ __float__ __index__ __lt__ __le__ __gt__ __ge__ lt le gt ge"
_DIFFERENCES = "__sub__ __rsub__ sub __abs__ abs"
_REDUCTIONS = "all any sum mean prod max min amax amin argmax argmin count_nonzero"


@dataclass
class _Watch:
    """The patches of one simulation, and the functions that have added watching wrappers to them."""

    patches: Patches
    installed: set[Callable[[Patches], None]] = field(default_factory=set)


# One for each simulation that is installed, with the innermost last.
_watches: list[_Watch] = []


def prepare_to_watch(patches: Patches) -> None:
    outputs.watch_comparisons(patches)
    # The other wrappers come later, when `patches` has been handed on. So they need a stack inside it.
    _watches.append(_Watch(patches.enter_context(Patches())))
    patches.callback(_watches.pop)


def watch(storages: Iterable[torch.UntypedStorage], copy: Finding) -> None:
    """Starts to watch the storages. `copy` says where a kernel copied never-written memory to them."""
    for storage in storages:
        allocator.state_of(storage).unwritten_copy = copy
    _install_once(outputs.install)
    _install_once(_install)


def watch_output(output: torch.Tensor, launch: Finding) -> None:
    """Starts to watch an output. `launch` says which launch left a part of it unwritten."""
    allocator.state_of(output.untyped_storage()).unwritten_output = launch
    _install_once(outputs.install)


def _install_once(install: Callable[[Patches], None]) -> None:
    if not any(install in each.installed for each in _watches):
        _watches[-1].installed.add(install)
        install(_watches[-1].patches)


def _install(patches: Patches) -> None:
    """Wraps the functions of torch that draw a conclusion from a tensor's values."""
    wrappers = {_CONCLUSIONS: _conclude, _DIFFERENCES: _pass_on, _REDUCTIONS: _reduce, "equal allclose": _compare}
    outputs.wrap_functions(patches, wrappers)
    patches.wrap(torch.testing, "assert_close", _compare)


def _copy_in(thing: Any) -> Finding | None:
    return allocator.state_of(thing.untyped_storage()).unwritten_copy if allocator.is_in_host_memory(thing) else None


def _is_printing() -> bool:
    return any(frame.f_globals.get("__name__") == "torch._tensor_str" for frame, _ in traceback.walk_stack(None))


def _fail(copy: Finding, function: Callable[..., Any]) -> None:
    """Raises and records the fault that `function` has read a copy of never-written memory."""
    __tracebackhide__ = True
    # Printing draws no conclusion. Inside a launch, the simulator itself compares the trials of an autotuner.
    if _is_printing() or is_inside_a_launch():
        return
    assert Session.active is not None
    message = f"{copy.message}. The host then reads it with `{function.__name__}`"
    with Session.active.watching():
        raise KernelFault(replace(copy, message=message))


def _check(function: Callable[..., Any], arguments: Iterable[Any]) -> None:
    __tracebackhide__ = True
    for argument in arguments:
        if (copy := _copy_in(argument)) and unwritten_elements(argument) is not None:
            _fail(copy, function)


def _conclude(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    __tracebackhide__ = True
    _check(function, arguments)
    return function(*arguments, **options)


def _pass_on(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Follows floats into a difference, since a test such as `not (abs(a - b) > limit).any()` lets NaN pass."""
    result = function(*arguments, **options)
    if allocator.is_in_host_memory(result) and result.is_floating_point() and "out" not in options:
        for argument in arguments:
            if _copy_in(argument) and argument.shape == result.shape:
                poison_like(argument, result)
    return result


def _reduce(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Wraps a reduction, and checks it if it gives a single number.

    A reduction along an axis is left alone, since the rows that were never written may yet be dropped.
    """
    __tracebackhide__ = True
    result = function(*arguments, **options)
    if isinstance(result, torch.Tensor) and result.ndim == 0:
        _check(function, arguments)
    return result


def _compare(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Wraps a test for equality. A copy does equal its source, also where neither was written."""
    __tracebackhide__ = True
    pair = compared_pair(arguments, options)
    for tensor, other in zip(pair, reversed(pair)):
        if (copy := _copy_in(tensor)) and (flags := unwritten_elements(tensor)) is not None:
            others = unwritten_elements(other) if allocator.is_in_host_memory(other) else None
            if others is None or others.shape != flags.shape or (flags & ~others).any():
                _fail(copy, function)
    return function(*arguments, **options)
