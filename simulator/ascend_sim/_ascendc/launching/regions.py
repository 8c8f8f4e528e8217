"""The global memory that one launch may use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import torch

from ascend_sim._ascendc.launching import machine
from ascend_sim._device import allocator, backend
from ascend_sim._device.addresses import StorageFinder

_POISON_WORD = allocator.POISON * 0x0001_0001_0001_0001
_WORKSPACE = re.compile(r"work_?space|^ws$", re.I)


@dataclass
class Span:
    """Bytes that a kernel may use: a tensor from its first element to its last, or all of a storage."""

    name: str
    begin: int
    end: int
    storage: torch.UntypedStorage
    tensor: torch.Tensor | None = None

    @property
    def state(self) -> allocator.StorageState:
        return allocator.state_of(self.storage)

    @property
    def is_workspace(self) -> bool:
        return bool(_WORKSPACE.search(self.name))

    def index_at(self, offset: int) -> tuple[int, ...] | None:
        """Returns the coordinates of a byte of a contiguous tensor. Past its end, the first is out of range."""
        tensor = self.tensor
        if tensor is None or not tensor.is_contiguous() or not tensor.numel() or not tensor.dim():
            return None
        rest = offset // tensor.element_size()
        index = []
        for size in reversed(tensor.shape[1:]):
            rest, coordinate = divmod(rest, size)
            index.append(coordinate)
        return rest, *reversed(index)

    def region(self) -> machine.Region:
        role = machine.ROLE_WORKSPACE if self.is_workspace else machine.ROLE_UNKNOWN
        poison_size = self._poison_size()
        poison = _POISON_WORD >> (64 - 8 * poison_size)
        return machine.Region(self.begin, self.end - self.begin, self.name.encode(), role, poison_size, poison)

    def _poison_size(self) -> int:
        """Returns how many bytes of the poison it takes to be sure that they were never written, or 0."""
        if self.state.is_input:
            return 0
        tensor = self.tensor
        # In a 16-bit float the poison is a NaN that no arithmetic makes. In any other type, 32 bits are rare enough.
        if tensor is not None and tensor.is_floating_point() and tensor.element_size() == 2:
            return 2
        return 4


class Regions:
    """Lists the memory of a launch's arguments, and adds the memory that other pointers turn out to lead to."""

    def __init__(self, tensors: Mapping[str, torch.Tensor]) -> None:
        self._finder = StorageFinder(())
        self.spans = _merged([_span_of_tensor(name, tensor) for name, tensor in tensors.items()])
        # The machine keeps pointers to the names in these.
        self.regions = [span.region() for span in self.spans]

    def find(self, address: int) -> machine.Region | None:
        """Returns the region for an address that the kernel has read from memory, such as from a table of pointers."""
        storage = self._finder.find(address)
        if storage is None:
            return None
        begin = storage.data_ptr()
        span = Span(f"the tensor at {begin:#x}", begin, begin + storage.nbytes(), storage, backend.tensor_at(address))
        # An address just outside a view is out of bounds, even though it is in the view's storage.
        if any(known.begin < span.end and span.begin < known.end for known in self.spans):
            return None
        self.spans.append(span)
        self.regions.append(span.region())
        return self.regions[-1]


def _span_of_tensor(name: str, tensor: torch.Tensor) -> Span:
    layout = allocator.Layout.of(tensor)
    size = layout.span * layout.item_size
    storage = tensor.untyped_storage()
    layout.require_inside(storage, name)
    # The machine finds the poison by itself. For a narrow type, refreshing would read all of a large workspace.
    if allocator.is_narrow(tensor.dtype):
        allocator.state_of(storage).tainted = None
    else:
        allocator.refresh_unwritten(tensor)
    return Span(name, tensor.data_ptr(), tensor.data_ptr() + size, storage, tensor)


def _merged(spans: list[Span]) -> list[Span]:
    """Joins the spans that overlap, since the machine's regions may not. Empty ones are left out."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.begin):
        if merged and span.begin < merged[-1].end:
            merged[-1].end = max(merged[-1].end, span.end)
        elif span.end > span.begin:
            merged.append(span)
    return merged
