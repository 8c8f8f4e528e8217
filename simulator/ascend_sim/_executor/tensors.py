"""The tensors that one launch can reach, and the pointers that stand for them."""

import gc
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ascend_sim import _core
from ascend_sim._executor.values import Array
from ascend_sim._host import allocator

# The storages that raw addresses have led to, so that most launches need not search the heap for them.
_found_storages: "weakref.WeakSet[torch.UntypedStorage]" = weakref.WeakSet()


@dataclass(frozen=True)
class Argument:
    name: str
    tensor: torch.Tensor
    is_written: bool


@dataclass(frozen=True)
class _Region:
    name: str
    pointer: int
    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    item_size: int

    @property
    def span(self) -> int:
        return 0 if 0 in self.shape else 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides))

    def index_of(self, offset: int) -> tuple[int, ...]:
        """The coordinates of an element offset. Outside the tensor, at least one is out of range."""
        index = [0] * len(self.shape)
        axes = [axis for axis, size in enumerate(self.shape) if size != 1 and self.strides[axis]]
        for axis in sorted(axes, key=lambda axis: -self.strides[axis]):
            index[axis], offset = divmod(offset, self.strides[axis])
        return tuple(index) if offset == 0 else ()


@dataclass(frozen=True)
class Place:
    argument: str | None
    index: tuple[int, ...] | None
    text: str
    is_gap: bool = False


class Tensors:
    def __init__(self, memory: _core.Memory, arguments: Sequence[Argument], narrowest: int, may_race: bool) -> None:
        self._memory = memory
        self._may_race = may_race
        self._regions: list[_Region] = []
        self._storages: dict[int, tuple[int, torch.UntypedStorage]] = {}
        self._raw_regions: dict[int, _Region] = {}
        self._arguments = arguments
        sharing: dict[int, list[Argument]] = {}
        for argument in arguments:
            sharing.setdefault(argument.tensor.untyped_storage().data_ptr(), []).append(argument)
        for group in sharing.values():
            cell_size = min(narrowest, *(argument.tensor.element_size() for argument in group))
            allocator.review(group[0].tensor)
            self._add_storage(group[0].tensor.untyped_storage(), cell_size, any(a.is_written for a in group))
        self.pointers = {}
        for argument in arguments:
            tensor, size = argument.tensor, argument.tensor.element_size()
            view = (tensor.untyped_storage(), int(tensor.storage_offset()) * size, tensor.shape, tensor.stride(), size)
            self.pointers[argument.name] = self._add_region(argument.name, *view).pointer

    @property
    def largest_span(self) -> int:
        return max((region.span * region.item_size for region in self._regions), default=0)

    def _add_storage(self, storage: torch.UntypedStorage, cell_size: int, is_written: bool) -> None:
        notes = allocator.notes_on(storage)
        may_race = is_written and self._may_race
        number = self._memory.add_storage(storage.data_ptr(), cell_size, may_race, notes.is_input, notes.unwritten)
        self._storages[storage.data_ptr()] = number, storage

    def _add_region(
        self,
        name: str,
        storage: torch.UntypedStorage,
        offset: int,
        shape: Sequence[int],
        strides: Sequence[int],
        size: int,
    ) -> _Region:
        pointer = self._memory.add_region(self._storages[storage.data_ptr()][0], offset, shape, strides, size)
        region = _Region(name, pointer, storage.data_ptr() + offset, shape, strides, size)
        if region.span and offset + region.span * size > storage.nbytes():
            raise ValueError(f"the storage of argument `{name}` is smaller than the tensor: it was resized or freed")
        self._regions.append(region)
        return region

    def _region_of(self, pointer: int) -> _Region | None:
        number = pointer >> _core.REGION_SHIFT
        return self._regions[number - 1] if 0 < number <= len(self._regions) else None

    def describe(self, pointer: int) -> Place:
        region = self._region_of(pointer)
        if region is None:
            return Place(None, None, f"address {pointer:#x}, which is in no tensor")
        offset = (pointer - region.pointer) // region.item_size
        index = region.index_of(offset)
        element = f"{region.name}[{', '.join(map(str, index))}]" if index else region.name
        layout = f"element offset {offset}; shape {list(region.shape)}, strides {list(region.strides)}"
        return Place(region.name, index or (offset,), f"`{element}` ({layout})", 0 <= offset < region.span)

    def to_raw(self, pointers: Array) -> Array:
        shifts = np.array([0, *(region.address - region.pointer for region in self._regions)])
        numbers = pointers >> _core.REGION_SHIFT
        return np.asarray(pointers + shifts[np.where((numbers > 0) & (numbers < len(shifts)), numbers, 0)])

    def from_raw(self, addresses: Any) -> Array:
        """An address may reach all of the storage that it lies in. One in none stays raw, and cannot be used."""
        pointers = np.array(addresses, np.int64)
        pending = pointers != 0
        for search in (self._known_storages, _all_storages):
            for storage in search() if pending.any() else ():
                start = storage.data_ptr()
                inside = pending & (pointers >= start) & (pointers < start + storage.nbytes())
                if inside.any():
                    pointers = np.where(inside, pointers + (self._raw_region(storage).pointer - start), pointers)
                    pending = pending & ~inside
        return pointers

    def _known_storages(self) -> list[torch.UntypedStorage]:
        return [*(storage for _, storage in self._storages.values()), *_found_storages]

    def _raw_region(self, storage: torch.UntypedStorage) -> _Region:
        start = storage.data_ptr()
        if start not in self._raw_regions:
            if start not in self._storages:
                _found_storages.add(storage)
                self._add_storage(storage, 1, is_written=True)
            owners = (a.name for a in self._arguments if a.tensor.untyped_storage().data_ptr() == start)
            name = f"the bytes of {next(owners, f'the tensor at {start:#x}')}"
            self._raw_regions[start] = self._add_region(name, storage, 0, [storage.nbytes()], [1], 1)
        return self._raw_regions[start]


def _all_storages() -> list[torch.UntypedStorage]:
    tensors = (thing for thing in gc.get_objects() if type(thing) in (torch.Tensor, torch.nn.Parameter))
    return [tensor.untyped_storage() for tensor in tensors if tensor.is_cpu and torch._C._has_storage(tensor)]
