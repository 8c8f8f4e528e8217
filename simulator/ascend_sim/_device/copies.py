"""Keeps never-written elements so when torch copies or converts a tensor."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ascend_sim._device import allocator
from ascend_sim._device.allocator import Layout
from ascend_sim._session.patches import Patches

_COPYING_METHODS = "to cpu clone contiguous type type_as double float half bfloat16 long int short char byte"
_REARRANGING_METHODS = "repeat flip index_select gather reshape flatten"


def follow_copies(patches: Patches) -> None:
    """Patches the functions of torch that copy a tensor."""
    for name in _COPYING_METHODS.split():
        patches.wrap(torch.Tensor, name, _copy)
    for name in _REARRANGING_METHODS.split():
        patches.wrap(torch.Tensor, name, _rearrange)
    for name in ("clone", "cat", "stack"):
        patches.wrap(torch, name, _rearrange)
    patches.wrap(torch.Tensor, "copy_", _copy_into)


def _is_tracked(thing: object) -> bool:
    if not allocator.is_in_host_memory(thing):
        return False
    assert isinstance(thing, torch.Tensor)
    return allocator.state_of(thing.untyped_storage()).unwritten is not None


def _copy(method: Callable[..., Any], source: torch.Tensor, *arguments: Any, **options: Any) -> Any:
    """Wraps a method that returns a copy of its tensor, perhaps in another type."""
    copy = method(source, *arguments, **options)
    if copy is not source and _is_tracked(source) and allocator.is_in_host_memory(copy):
        if _keeps_the_pattern(source, copy):
            _track_like(source, copy)
        else:
            poison_like(source, copy)
        allocator.state_of(copy.untyped_storage()).allocation = allocator.allocation_of(source)
    return copy


def _rearrange(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Wraps a function whose first argument is its source, or a list of its sources."""
    copy = function(*arguments, **options)
    first = arguments[0] if arguments else None
    sources: Any = first if isinstance(first, (list, tuple)) else [first]
    for source in sources:
        if _is_tracked(source) and allocator.is_in_host_memory(copy) and _keeps_the_pattern(source, copy):
            _track_like(source, copy)
    return copy


def _copy_into(method: Callable[..., Any], target: torch.Tensor, *arguments: Any, **options: Any) -> Any:
    """Wraps `Tensor.copy_`."""
    result = method(target, *arguments, **options)
    source: Any = arguments[0] if arguments else None
    if _is_tracked(source) and allocator.is_in_host_memory(target) and _keeps_the_pattern(source, target):
        _track_like(source, target)
    return result


def _keeps_the_pattern(source: torch.Tensor, copy: torch.Tensor) -> bool:
    """Says whether the copy has the same bits, in a type whose real values do not look like the poison."""
    return copy.dtype == source.dtype and copy.element_size() > 1 and not allocator.is_narrow(copy.dtype)


def _track_like(source: torch.Tensor, copy: torch.Tensor) -> None:
    """Makes poison in the copy mean "never written", as it does in the source."""
    state = allocator.state_of(copy.untyped_storage())
    if state.is_input:
        return
    if state.unwritten is None:
        allocator.mark_unwritten(copy)
    source_state = allocator.state_of(source.untyped_storage())
    state.unwritten_copy = state.unwritten_copy or source_state.unwritten_copy
    state.unwritten_output = state.unwritten_output or source_state.unwritten_output


def poison_like(source: torch.Tensor, copy: torch.Tensor) -> None:
    """Puts the poison of its own type into a new copy, wherever the source was never written."""
    flags = unwritten_elements(source)
    if flags is None or copy.is_complex():
        return
    in_storage_order = np.zeros(copy.untyped_storage().nbytes() // copy.element_size(), bool)
    np.lib.stride_tricks.as_strided(in_storage_order, copy.shape, copy.stride())[...] = flags
    allocator.poison_only(copy, np.repeat(in_storage_order, copy.element_size()))
    _track_like(source, copy)


def unwritten_elements(tensor: torch.Tensor) -> NDArray[np.bool_] | None:
    """Flags each element that was never written. Gives None if none is, or if the tensor is too large to search."""
    layout = Layout.of(tensor)
    unwritten = allocator.current_unwritten(tensor)
    if unwritten is None or not 0 < layout.span * layout.item_size < allocator.LAZY_FROM_BYTES:
        return None
    in_span = unwritten.find(tensor.untyped_storage().data_ptr(), layout.offset, layout.span, layout.item_size)
    if in_span is None:
        return None
    flags = np.lib.stride_tricks.as_strided(in_span, layout.shape, layout.strides)
    return flags if flags.any() else None
