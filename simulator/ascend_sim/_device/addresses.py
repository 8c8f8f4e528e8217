"""Finds the storage that a raw address lies in, for kernels that read their pointers from a table."""

import bisect
import gc
import weakref
from collections.abc import Callable, Iterable, Iterator

import torch

from ascend_sim._device import backend
from ascend_sim._device.allocator import current_unwritten, is_in_host_memory
from ascend_sim._session.patches import Patches

# The storages whose addresses have been asked for or found, so that most launches need not search the heap.
_exposed: "weakref.WeakSet[torch.UntypedStorage]" = weakref.WeakSet()


def remember_addresses(patches: Patches) -> None:
    """Records each storage whose address `Tensor.data_ptr` gives out."""

    def data_ptr(original: Callable[[torch.Tensor], int], tensor: torch.Tensor) -> int:
        address = original(tensor)
        if is_in_host_memory(tensor):
            _exposed.add(tensor.untyped_storage())
        return address

    patches.wrap(torch.Tensor, "data_ptr", data_ptr)


class _SortedStorages:
    """Storages in the order of their addresses, for a binary search."""

    def __init__(self, storages: Iterable[torch.UntypedStorage]) -> None:
        self._starts: list[int] = []
        self._storages: list[torch.UntypedStorage] = []
        self._ends: list[int] = []
        for storage in sorted(storages, key=lambda storage: (storage.data_ptr(), -storage.nbytes())):
            end = storage.data_ptr() + storage.nbytes()
            # One storage can lie inside another, by way of numpy. The outer one then answers for both.
            if not self._ends or end > self._ends[-1]:
                self._starts.append(storage.data_ptr())
                self._ends.append(end)
                self._storages.append(storage)

    def find(self, address: int) -> torch.UntypedStorage | None:
        position = bisect.bisect_right(self._starts, address) - 1
        if position >= 0 and address < self._ends[position]:
            return self._storages[position]
        return None


class StorageFinder:
    """Finds the storage that holds an address.

    Serves one launch, during which no storage comes or goes. It searches the heap at most once.
    """

    def __init__(self, arguments: Iterable[torch.UntypedStorage]) -> None:
        self._searched = [_SortedStorages(arguments)]
        self._unsearched = _wider_searches()

    def find(self, address: int) -> torch.UntypedStorage | None:
        """Searches the launch's arguments, the device, the storages whose addresses were asked for, and the heap."""
        for storages in self._searched:
            if (storage := storages.find(address)) is not None:
                return storage
        if (tensor := backend.tensor_at(address)) is not None:
            # If C++ code has allocated it, this starts the record of its never-written elements.
            current_unwritten(tensor)
            return tensor.untyped_storage()
        for storages in self._unsearched:
            self._searched.append(storages)
            if (storage := storages.find(address)) is not None:
                return storage
        return None


def _wider_searches() -> Iterator[_SortedStorages]:
    yield _SortedStorages(list(_exposed))
    storages = {thing.untyped_storage() for thing in gc.get_objects() if is_in_host_memory(thing)}
    _exposed.update(storages)
    yield _SortedStorages(storages)
