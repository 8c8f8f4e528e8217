"""The tensors that one launch can reach, and the pointers that stand for them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ascend_sim import _core
from ascend_sim._device import allocator
from ascend_sim._device.addresses import StorageFinder
from ascend_sim._device.allocator import Layout
from ascend_sim._triton.executor.values import Array


@dataclass(frozen=True)
class Argument:
    """A tensor that is passed to a kernel, and whether the kernel may write to it."""

    name: str
    tensor: torch.Tensor
    is_written: bool


@dataclass(frozen=True)
class _Region:
    """The elements that a pointer may reach: one argument, or a whole storage that a raw address led to."""

    name: str
    pointer: int
    address: int
    layout: Layout

    def index_of(self, offset: int) -> tuple[int, ...]:
        """The coordinates of an element offset. Outside the tensor, at least one is out of range."""
        _, shape, strides, _ = self.layout
        index = [0] * len(shape)
        axes = [axis for axis, size in enumerate(shape) if size != 1 and strides[axis]]
        for axis in sorted(axes, key=lambda axis: -strides[axis]):
            index[axis], offset = divmod(offset, strides[axis])
        return tuple(index) if offset == 0 else ()


@dataclass(frozen=True)
class Place:
    """Where a pointer points, in terms that the user knows."""

    argument: str | None
    index: tuple[int, ...] | None
    text: str
    is_gap: bool = False


@dataclass(frozen=True)
class _Storage:
    """A storage, and its number in the memory core."""

    number: int
    storage: torch.UntypedStorage
    unwritten: _core.Unwritten | None
    tensor: torch.Tensor | None  # an argument in it, unless only a raw address has led to it


def _protection(state: allocator.StorageState) -> _core.Protection:
    if state.has_read_only_pages:
        return _core.Protection.read_only_pages
    return _core.Protection.input if state.is_input else _core.Protection.none


def _unwritten_by_type(tensors: Sequence[torch.Tensor]) -> _core.Unwritten:
    """Makes the record of never-written elements for a storage that did not come from `torch.empty`.

    In floats the poison is a NaN that no arithmetic makes, and 64 bits do not match it by chance.
    So in those types, any poison has been copied from such a storage.
    """
    size = min((tensor.element_size() for tensor in tensors), default=1)
    holds_floats = size > 1 and all(tensor.is_floating_point() for tensor in tensors)
    return _core.Unwritten(min(size, 8), holds_floats or size >= 8)


class Tensors:
    """Registers a launch's tensors with the memory core, and converts between its pointers and raw addresses."""

    def __init__(self, memory: _core.Memory, arguments: Sequence[Argument], narrowest: int, may_race: bool) -> None:
        self._memory = memory
        self._may_race = may_race
        self._regions: list[_Region] = []
        self._storages: dict[int, _Storage] = {}
        self._raw_regions: dict[int, _Region] = {}
        self._arguments = arguments
        sharing: dict[int, list[Argument]] = {}
        for argument in arguments:
            sharing.setdefault(argument.tensor.untyped_storage().data_ptr(), []).append(argument)
        for group in sharing.values():
            tensors = [argument.tensor for argument in group]
            cell_size = min(narrowest, *(tensor.element_size() for tensor in tensors))
            allocator.refresh_unwritten(tensors[0])
            self._add_storage(
                tensors[0].untyped_storage(), tensors, cell_size, any(argument.is_written for argument in group)
            )
        self.pointers = {}
        for argument in arguments:
            region = self._add_region(argument.name, argument.tensor.untyped_storage(), Layout.of(argument.tensor))
            self.pointers[argument.name] = region.pointer

    @property
    def largest_span(self) -> int:
        return max((region.layout.span * region.layout.item_size for region in self._regions), default=0)

    def _add_storage(
        self, storage: torch.UntypedStorage, tensors: Sequence[torch.Tensor], cell_size: int, is_written: bool
    ) -> None:
        """Registers a storage. Races are tracked in cells of `cell_size` bytes, if the kernel may write to it."""
        state = allocator.state_of(storage)
        unwritten = state.unwritten
        if unwritten is None and not state.is_input:
            unwritten = _unwritten_by_type(tensors)
        may_race = is_written and self._may_race
        number = self._memory.add_storage(storage.data_ptr(), cell_size, may_race, _protection(state), unwritten)
        for slot in state.unread_slots:
            self._memory.add_unread_slot(number, *slot)
        self._storages[storage.data_ptr()] = _Storage(number, storage, unwritten, tensors[0] if tensors else None)

    def _add_region(self, name: str, storage: torch.UntypedStorage, layout: Layout) -> _Region:
        """Registers a view of a storage that is already registered."""
        layout.require_inside(storage, name)
        pointer = self._memory.add_region(self._storages[storage.data_ptr()].number, *layout)
        region = _Region(name, pointer, storage.data_ptr() + layout.offset, layout)
        self._regions.append(region)
        return region

    def keep_erasures(self) -> list[torch.UntypedStorage]:
        """Lets later launches know of the elements that this one has made never written. Gives their storages."""
        erased = [each for each in self._storages.values() if each.unwritten and each.unwritten.was_erased]
        for each in erased:
            state = allocator.state_of(each.storage)
            if state.unwritten is None:
                state.unwritten = each.unwritten
                state.is_narrow = each.tensor is None or allocator.is_narrow(each.tensor.dtype)
                state.was_launched = True
                if each.tensor is not None and not each.tensor.is_inference():
                    state.version = each.tensor._version
        return [each.storage for each in erased]

    def _region_of(self, pointer: int) -> _Region | None:
        number = pointer >> _core.REGION_SHIFT
        return self._regions[number - 1] if 0 < number <= len(self._regions) else None

    def describe(self, pointer: int) -> Place:
        """Names the argument and the element that a pointer points at."""
        region = self._region_of(pointer)
        if region is None:
            return Place(None, None, f"address {pointer:#x}, which is in no tensor")
        layout = region.layout
        offset = (pointer - region.pointer) // layout.item_size
        index = region.index_of(offset)
        element = f"{region.name}[{', '.join(map(str, index))}]" if index else region.name
        geometry = f"element offset {offset}; shape {list(layout.shape)}, strides {list(layout.strides)}"
        return Place(region.name, index or (offset,), f"`{element}` ({geometry})", 0 <= offset < layout.span)

    def to_raw(self, pointers: Array) -> Array:
        return _shifted(pointers, [region.address - region.pointer for region in self._regions])

    def to_storage_offsets(self, pointers: Array) -> Array:
        """Gives each pointer's distance in bytes from the start of its storage, which a device aligns well."""
        return _shifted(pointers, [region.layout.offset - region.pointer for region in self._regions])

    def from_raw(self, addresses: Any) -> Array:
        """Turns raw addresses into pointers.

        An address may reach all of the storage that it lies in. One in none stays raw, and cannot be used.
        """
        pointers = np.array(addresses, np.int64)
        pending = pointers != 0
        while pending.any():
            address = int(pointers[pending][0])
            storage = self._finder.find(address)
            if storage is None:
                pending = pending & (pointers != address)
                continue
            start = storage.data_ptr()
            inside = pending & (pointers >= start) & (pointers < start + storage.nbytes())
            pointers = np.where(inside, pointers + (self._raw_region(storage).pointer - start), pointers)
            pending = pending & ~inside
        return pointers

    @functools.cached_property
    def _finder(self) -> StorageFinder:
        return StorageFinder(each.storage for each in self._storages.values())

    def _raw_region(self, storage: torch.UntypedStorage) -> _Region:
        """Returns the region that covers every byte of a storage."""
        start = storage.data_ptr()
        if start not in self._raw_regions:
            if start not in self._storages:
                state = allocator.state_of(storage)
                # With no tensor, torch's count of writes cannot confirm the record of a narrow type.
                if state.is_narrow:
                    state.unwritten = None
                self._add_storage(storage, [], 1, is_written=True)
            owners = [each.name for each in self._arguments if each.tensor.untyped_storage().data_ptr() == start]
            owner = owners[0] if owners else f"the tensor at {start:#x}"
            name = f"the bytes of {owner}"
            self._raw_regions[start] = self._add_region(name, storage, Layout(0, (storage.nbytes(),), (1,), 1))
        return self._raw_regions[start]


def _shifted(pointers: Array, shift_of_each_region: Sequence[int]) -> Array:
    shifts = np.array([0, *shift_of_each_region])
    numbers = pointers >> _core.REGION_SHIFT
    return np.asarray(pointers + shifts[np.where((numbers > 0) & (numbers < len(shifts)), numbers, 0)])
