"""Makes poisoned memory between guard zones, and has `torch.empty` give it out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ascend_sim import _core
from ascend_sim._device.allocator import (
    LAZY_FROM_BYTES,
    POISON,
    StorageState,
    is_in_host_memory,
    is_poison,
    mark_unwritten,
    place_on_npu,
    state_of,
)
from ascend_sim._session.patches import Patches

GUARD_BYTES = _core.Mapping.GUARD
# From this size on, even an unguarded tensor is mapped, because filling it with poison would take too long.
_ALWAYS_MAPPED_FROM_BYTES = 16 * LAZY_FROM_BYTES
_empty = torch.empty


class GuardedMemory:
    """Poisoned bytes between two guard zones. A large one costs only the pages that are written."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._mapping = _core.Mapping(size)
        self.bytes: NDArray[np.uint8] = np.frombuffer(memoryview(self._mapping), np.uint8)
        self._states: list[StorageState] = []

    def tensor(self, dtype: torch.dtype, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> torch.Tensor:
        """Returns a tensor in this memory, whose elements count as never written."""
        storage = torch.from_numpy(self.bytes[GUARD_BYTES : GUARD_BYTES + self.size]).untyped_storage()
        # `.data` starts a new version count, which `set_` has just raised.
        tensor = _empty(0, dtype=dtype, device="cpu").set_(storage, offset, shape, strides).data
        mark_unwritten(tensor)
        self._states.append(state_of(storage))
        return tensor

    def first_damage(self) -> int | None:
        """Returns the offset, from the data's start, of the first guard byte that was overwritten."""
        for start in (-GUARD_BYTES, self.size):
            intact = is_poison(self.bytes[GUARD_BYTES + start :][:GUARD_BYTES], start)
            if not intact.all():
                return start + int(intact.argmin())
        return None

    def make_read_only(self) -> None:
        """Protects the pages, so that a write by native code crashes the process."""
        self._mapping.make_read_only()
        for state in self._states:
            state.has_read_only_pages = True


@dataclass
class GuardPolicy:
    """Says whether new tensors in host memory get guard zones now, and lists the memory of those that did."""

    is_on: bool = False
    allocations: list[GuardedMemory] = field(default_factory=list)


def _guarded_like(tensor: torch.Tensor, guard_policy: GuardPolicy) -> torch.Tensor:
    """Makes a tensor of the same form and on the same device, in guarded memory."""
    memory = GuardedMemory(tensor.untyped_storage().nbytes())
    if guard_policy.is_on:
        guard_policy.allocations.append(memory)
    guarded = memory.tensor(tensor.dtype, tensor.shape, tensor.stride())
    if not tensor.is_cpu:
        guarded = place_on_npu(guarded)
    return guarded.requires_grad_(tensor.requires_grad)


def _poison(tensor: torch.Tensor) -> None:
    """Makes all of a new storage never written. The device's allocator has already filled its own with poison."""
    if tensor.is_cpu:
        _core.fill_poison(tensor.untyped_storage().data_ptr(), tensor.untyped_storage().nbytes())
    mark_unwritten(tensor)


def poison_new_tensors(patches: Patches, guard_policy: GuardPolicy) -> None:
    """Fills what `torch.empty` and similar functions return with poison."""

    def poisoned(make: Callable[..., torch.Tensor], *arguments: Any, **options: Any) -> torch.Tensor:
        tensor = make(*arguments, **options)
        is_plain = type(tensor) is torch.Tensor and tensor.layout == torch.strided and not tensor.is_meta
        if not is_plain or options.get("out") is not None or not tensor.numel() or not torch._C._has_storage(tensor):
            return tensor
        storage = tensor.untyped_storage()
        if not is_in_host_memory(tensor):
            words = _empty(0, dtype=torch.int16, device=tensor.device).set_(storage, 0, [storage.nbytes() // 2], [1])
            words.copy_(torch.full(words.shape, POISON, dtype=torch.int16, device="cpu"))
        elif guard_policy.is_on or (tensor.is_cpu and storage.nbytes() >= _ALWAYS_MAPPED_FROM_BYTES):
            tensor = _guarded_like(tensor, guard_policy)
        else:
            _poison(tensor)
        state_of(tensor.untyped_storage()).allocation = object()
        return tensor

    def new(make: Callable[..., torch.Tensor], tensor: torch.Tensor, *arguments: Any, **options: Any) -> torch.Tensor:
        """Wraps `Tensor.new`, which takes either sizes or values."""
        if all(type(argument) in (int, torch.Size) for argument in arguments):
            return poisoned(make, tensor, *arguments, **options)
        return make(tensor, *arguments, **options)

    for name in ("empty", "empty_like", "empty_strided", "empty_permuted"):
        patches.wrap(torch, name, poisoned)
    for name in ("new_empty", "new_empty_strided"):
        patches.wrap(torch.Tensor, name, poisoned)
    patches.wrap(torch.Tensor, "new", new)
    patches.wrap(torch.Tensor, "resize_", _resize)


def _resize(method: Callable[..., torch.Tensor], tensor: torch.Tensor, *arguments: Any, **options: Any) -> torch.Tensor:
    """Wraps `Tensor.resize_`, and poisons a storage that had no bytes before."""
    was_empty = is_in_host_memory(tensor) and not tensor.untyped_storage().nbytes()
    result = method(tensor, *arguments, **options)
    if was_empty and 0 < (storage := tensor.untyped_storage()).nbytes() < _ALWAYS_MAPPED_FROM_BYTES:
        _poison(tensor)
        state_of(storage).version = 0 if tensor.is_inference() else tensor._version
    return result
