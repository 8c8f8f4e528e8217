"""Follows never-written elements of a kernel's output through the host's arithmetic. No value is changed.

An element is tainted if it was never written, or was computed from one that was not. An operation that is not listed
here ends the taint. So indexing, `where` and a product with a mask all leave a clean result.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ascend_sim._device import allocator
from ascend_sim._device.allocator import Tainted
from ascend_sim._device.backend import host_view
from ascend_sim._device.copies import unwritten_elements
from ascend_sim._session.findings import Finding

ELEMENTWISE = """__add__ __radd__ __sub__ __rsub__ __truediv__ __pow__ __neg__ __abs__ __invert__ __eq__ __ne__ __lt__
    __le__ __gt__ __ge__ add sub div pow square sqrt abs logical_not eq ne lt le gt ge isclose"""
CONVERSIONS = "to cpu float double int long"
REDUCTIONS = "all any sum mean max min amax amin norm count_nonzero"
# Larger tensors would take too long to search.
MOST_ELEMENTS = 1 << 22
# torch's own methods, without the simulator's wrappers.
_Plain = torch._C.TensorBase


class Taint(NamedTuple):
    """The tainted elements of a tensor, and the finding that says where they come from."""

    flags: NDArray[np.bool_]
    source: Finding


def taint_of(thing: Any) -> Taint | None:
    """Returns the taint of a tensor, or None if it has none."""
    if not allocator.is_in_host_memory(thing):
        return None
    state = allocator.state_of(thing.untyped_storage())
    source = state.unwritten_copy or state.unwritten_output
    if state.tainted is not None and (taint := _computed_taint(thing, state.tainted)):
        return taint
    if source is None or allocator.Layout.of(thing).span > MOST_ELEMENTS:
        return None
    flags = unwritten_elements(thing)
    return None if flags is None else Taint(flags, source)


def _computed_taint(tensor: torch.Tensor, tainted: Tainted) -> Taint | None:
    """Returns the taint of a view of a computed result. Any write to the result ends it."""
    if tensor.dtype != tainted.dtype or tensor.untyped_storage().nbytes() != tainted.flags.size * tensor.itemsize:
        return None
    if not tensor.is_inference() and tensor._version != tainted.version:
        return None
    flags = _view(tainted.flags, tensor)
    return Taint(flags, tainted.source) if flags.any() else None


def _view(in_storage_order: NDArray[np.bool_], tensor: torch.Tensor) -> NDArray[np.bool_]:
    return np.lib.stride_tricks.as_strided(in_storage_order[tensor.storage_offset() :], tensor.shape, tensor.stride())


def _mark(result: torch.Tensor, flags: NDArray[np.bool_], source: Finding) -> None:
    """Taints elements of a new tensor."""
    storage = result.untyped_storage()
    in_storage_order = np.zeros(storage.nbytes() // result.itemsize, bool)
    _view(in_storage_order, result)[...] = flags
    version = None if result.is_inference() else result._version
    allocator.state_of(storage).tainted = Tainted(in_storage_order, result.dtype, version, source)


def _may_be_copy(tensor: torch.Tensor, other: torch.Tensor) -> NDArray[np.bool_]:
    """Flags where `other` may hold a copy of the same never-written memory, which would cancel out on a device."""
    tensor = host_view(tensor)
    other = host_view(other)
    is_nan = _Plain.ne(other, other)
    return _Plain.numpy(_Plain.logical_or(_Plain.eq(tensor, other), is_nan))


def _is_new(result: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Says whether a function has returned a new, ordinary tensor that is small enough to follow."""
    if not allocator.is_in_host_memory(result) or not arguments or "out" in options:
        return False
    return result is not arguments[0] and result.numel() <= MOST_ELEMENTS


def elementwise(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Wraps an elementwise operation on one or two operands."""
    __tracebackhide__ = True
    result = function(*arguments, **options)
    if not _is_new(result, arguments, options) or "other" in options:
        return result
    operands = [each for each in arguments[:2] if isinstance(each, torch.Tensor)]
    if not all(map(allocator.is_in_host_memory, operands)):
        return result
    for operand, other in zip(operands, reversed(operands)):
        if taint := taint_of(operand):
            flags = taint.flags if len(operands) == 1 else taint.flags & ~_may_be_copy(operand, other)
            _mark(result, flags, taint.source)
            break
    return result


def convert(method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Wraps a change of type or of device."""
    result = method(*arguments, **options)
    if _is_new(result, arguments, options) and (taint := taint_of(arguments[0])):
        _mark(result, taint.flags, taint.source)
    return result


def reduce(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Wraps a reduction to a single number. One along an axis is not followed."""
    __tracebackhide__ = True
    result = function(*arguments, **options)
    if not _is_new(result, arguments, options) or result.ndim or not (taint := taint_of(arguments[0])):
        return result
    source = taint.source
    if function.__name__ in ("all", "any"):
        # One clean element can settle the answer.
        clean = _Plain.numpy(_Plain.bool(host_view(arguments[0])))[~taint.flags]
        is_settled = clean.any() if function.__name__ == "any" else not clean.all()
        if is_settled:
            return result
    elif abs(_Plain.item(host_view(result))) > 0:
        # A test such as `out.max() > 0` may hold whatever the tainted elements are. A count of 0, or NaN, cannot.
        source = replace(source, severity="warning")
    _mark(result, np.ones((), bool), source)
    return result
