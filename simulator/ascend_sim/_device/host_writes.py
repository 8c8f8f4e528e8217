"""Keeps the record of never-written elements right when host code writes to a tensor.

In 8-bit and 16-bit types, real values often look like the poison. So each write must be known, or the record dropped.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ascend_sim._device import allocator
from ascend_sim._session.patches import Patches

# In a larger storage a write ends the tracking, since each write that is followed searches the whole storage.
_LARGEST_STORAGE_BYTES = 256 << 10
_DATA: Any = vars(torch._C.TensorBase)["data"]


def follow_host_writes(patches: Patches) -> None:
    """Patches the plain ways to write to a tensor, and the ways to write to it without torch's knowledge."""
    for name in ("fill_", "zero_", "copy_"):
        patches.wrap(torch.Tensor, name, _write)
    patches.wrap(torch.Tensor, "__setitem__", _write_at_index)
    for name in ("numpy", "__dlpack__"):
        patches.wrap(torch.Tensor, name, _export)
    patches.attribute(torch.Tensor, "data", property(_get_data, _set_data))


def _forget(tensor: torch.Tensor) -> None:
    """Drops what is known of a storage only while torch counts every write to it."""
    if allocator.is_in_host_memory(tensor):
        state = allocator.state_of(tensor.untyped_storage())
        state.tainted = None
        state.allocation = None
        if state.is_narrow:
            state.unwritten = None


def _get_data(tensor: torch.Tensor) -> Any:
    """Replaces `Tensor.data`, whose result has a count of writes of its own."""
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if caller.partition(".")[0] != "ascend_sim":
        _forget(tensor)
    return _DATA.__get__(tensor)


def _set_data(tensor: torch.Tensor, value: torch.Tensor) -> None:
    _forget(value)
    _DATA.__set__(tensor, value)


def _export(method: Callable[..., Any], tensor: torch.Tensor, *arguments: Any, **options: Any) -> Any:
    """Wraps a method that shares the tensor's memory with another library."""
    _forget(tensor)
    return method(tensor, *arguments, **options)


def _unwritten_bytes(tensor: torch.Tensor) -> NDArray[np.bool_] | None:
    """Flags the never-written bytes of a small storage of a narrow type. Gives None if a write need not be followed."""
    if not allocator.is_in_host_memory(tensor) or not allocator.is_narrow(tensor.dtype):
        return None
    storage = tensor.untyped_storage()
    if storage.nbytes() > _LARGEST_STORAGE_BYTES or not allocator.state_of(storage).is_narrow:
        return None
    unwritten = allocator.current_unwritten(tensor)
    return None if unwritten is None else unwritten.find(storage.data_ptr(), 0, storage.nbytes(), 1)


def _note_write(view: torch.Tensor, unwritten_bytes: NDArray[np.bool_]) -> None:
    """Records that torch has written all of the view. `unwritten_bytes` is from before the write."""
    offset, shape, strides, size = allocator.Layout.of(view)
    byte_strides = [stride * size for stride in strides]
    np.lib.stride_tricks.as_strided(unwritten_bytes[offset:], (*shape, size), (*byte_strides, 1))[...] = False
    if unwritten_bytes.any():
        allocator.poison_only(view, unwritten_bytes)


def _write(method: Callable[..., Any], target: torch.Tensor, *arguments: Any, **options: Any) -> Any:
    """Wraps a method that writes every element of its tensor."""
    unwritten_bytes = _unwritten_bytes(target)
    result = method(target, *arguments, **options)
    if unwritten_bytes is not None:
        _note_write(target, unwritten_bytes)
    return result


def _write_at_index(method: Callable[..., Any], target: torch.Tensor, index: Any, value: Any) -> None:
    """Wraps `tensor[index] = value`. Only numbers and slices are followed, since they select a view."""
    parts = index if isinstance(index, tuple) else (index,)
    is_view = all(type(part) in (int, slice) for part in parts)
    unwritten_bytes = _unwritten_bytes(target) if is_view else None
    method(target, index, value)
    if unwritten_bytes is not None:
        _note_write(target[index], unwritten_bytes)
