"""Arguments that only point into a tensor. Triton takes any object with a `data_ptr()` and a `dtype` for a pointer."""

from typing import Any, NamedTuple

import torch

from ascend_sim._device.addresses import StorageFinder


class Shifted(NamedTuple):
    """The elements that a pointer may reach, and its distance in bytes from the first of them."""

    tensor: torch.Tensor
    shift: int


def _holds(tensor: torch.Tensor, address: int) -> bool:
    storage = tensor.untyped_storage()
    return storage.data_ptr() <= address <= storage.data_ptr() + storage.nbytes()


def _owner(pointer: Any) -> torch.Tensor | None:
    """Finds the tensor that an object points into: one that it holds, or else the whole storage there."""
    address = pointer.data_ptr()
    for value in getattr(pointer, "__dict__", {}).values():
        if isinstance(value, torch.Tensor) and _holds(value, address):
            return value
        # A wrapper may be around another wrapper.
        if not isinstance(value, (torch.Tensor, type)) and value is not pointer and is_pointer_object(value):
            return _owner(value)
    storage = StorageFinder([]).find(address)
    if storage is None:
        return None
    return torch.empty(0, dtype=pointer.dtype, device=storage.device).set_(storage)


def _declared_view(pointer: Any, owner: torch.Tensor) -> torch.Tensor | None:
    """Gives the elements that the object's own shape and strides describe. Those strides may be negative."""
    size = owner.element_size()
    if not (hasattr(pointer, "shape") and hasattr(pointer, "stride")) or pointer.dtype.itemsize != size:
        return None
    shape = list(pointer.shape)
    strides = list(pointer.stride())
    storage = owner.untyped_storage()
    start, misalignment = divmod(pointer.data_ptr() - storage.data_ptr(), size)
    steps = [stride * max(length - 1, 0) for length, stride in zip(shape, strides)]
    first = start + sum(step for step in steps if step < 0)
    last = start + sum(step for step in steps if step > 0)
    if misalignment or len(shape) != len(strides) or first < 0 or (last + 1) * size > storage.nbytes():
        return None
    return owner.detach().as_strided(shape, [abs(stride) for stride in strides], first)


def is_pointer_object(value: object) -> bool:
    return hasattr(value, "data_ptr") and isinstance(getattr(value, "dtype", None), torch.dtype)


def pointed_at(pointer: Any) -> Shifted | None:
    """Gives what a pointer object may reach: the view that it describes, or else the whole of its storage."""
    owner = _owner(pointer)
    if owner is None:
        return None
    view = _declared_view(pointer, owner)
    if view is None:
        view = owner.detach().as_strided([owner.untyped_storage().nbytes() // owner.element_size()], [1], 0)
    start = view.untyped_storage().data_ptr() + view.storage_offset() * view.element_size()
    return Shifted(view, int(pointer.data_ptr() - start))
