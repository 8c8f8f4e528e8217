"""What the simulator knows about each storage, such as which of its elements were never written."""

import ctypes
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ascend_sim import _core
from ascend_sim._device import backend
from ascend_sim._session.findings import Finding

LAZY_FROM_BYTES = _core.Mapping.LAZY_FROM
POISON = _core.POISON
# Real data often equals the poison pattern in these types.
_NARROW = (torch.int8, torch.uint8, torch.int16, torch.uint16)
_STATE_ATTRIBUTE = "_ascend_sim_state"


class Layout(NamedTuple):
    """Where a view lies in its storage. The offset counts bytes, and the strides count elements."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    item_size: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Layout":
        size = tensor.element_size()
        return cls(int(tensor.storage_offset()) * size, tuple(tensor.shape), tensor.stride(), size)

    @property
    def span(self) -> int:
        """The number of elements from the first to the last, with the gaps."""
        if 0 in self.shape:
            return 0
        return 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides))

    def require_inside(self, storage: torch.UntypedStorage, name: str) -> None:
        """Refuses a kernel's argument whose storage does not hold all of it."""
        if self.span and self.offset + self.span * self.item_size > storage.nbytes():
            raise ValueError(f"the storage of argument `{name}` is smaller than the tensor: it was resized or freed")


class Tainted(NamedTuple):
    """The elements of a storage that the host has computed from never-written memory."""

    flags: NDArray[np.bool_]
    dtype: torch.dtype
    version: int | None  # torch's count of its own writes, when the flags were set
    source: Finding


@dataclass
class StorageState:
    """What the simulator knows about one storage. It is kept on the storage, and goes away with it."""

    unwritten: _core.Unwritten | None = None
    is_known: bool = False  # whether `unwritten` has ever been set
    is_narrow: bool = False
    version: int = 0  # torch's count of its own writes, when `unwritten` was last known to be right
    was_launched: bool = False  # or written by a host function that is followed
    is_input: bool = False
    has_read_only_pages: bool = False
    unwritten_copy: Finding | None = None  # where a kernel has copied never-written memory to this storage
    unwritten_output: Finding | None = None  # the launch that left a part of this storage unwritten
    searched: set[Layout] = field(default_factory=set)  # the outputs that were searched for such a part
    allocation: object | None = None  # stands for the call of `torch.empty` that its never-written memory is from
    tainted: Tainted | None = None
    unread_slots: set[Layout] = field(default_factory=set)


def state_of(storage: torch.UntypedStorage) -> StorageState:
    """Returns the state of a storage, which is made at the first use."""
    state: StorageState | None = vars(storage).get(_STATE_ATTRIBUTE)
    if state is None:
        state = vars(storage).setdefault(_STATE_ATTRIBUTE, StorageState())
    return state


def is_in_host_memory(thing: object) -> bool:
    """Says whether this is an ordinary tensor on the CPU or on the simulated device, whose bytes can be looked at."""
    if type(thing) is not torch.Tensor and type(thing) is not torch.nn.Parameter:
        return False
    return (thing.is_cpu or backend.is_on_device(thing)) and torch._C._has_storage(thing) and not thing.is_nested


def place_on_npu(tensor: torch.Tensor) -> torch.Tensor:
    """Gives a tensor on the simulated device that shares the memory of a CPU tensor, and all that is known of it."""
    twin = backend.twin_of(tensor)
    vars(twin.untyped_storage())[_STATE_ATTRIBUTE] = state_of(tensor.untyped_storage())
    return twin


def is_poison(data: NDArray[np.uint8], start: int = 0) -> NDArray[np.bool_]:
    """For each byte, whether it holds the pattern; `start` is the first one's offset in its allocation."""
    pattern = np.frombuffer(POISON.to_bytes(2, "little") * (len(data) // 2 + 1), np.uint8)
    return np.equal(data, pattern[start % 2 :][: len(data)])


def current_unwritten(tensor: torch.Tensor) -> _core.Unwritten | None:
    """Gives the record of never-written elements. For a narrow type, it holds only while kernels alone have written."""
    storage = tensor.untyped_storage()
    state = state_of(storage)
    if not state.is_known and backend.is_untouched(storage):
        # C++ code has allocated it, or a function of torch that is not patched.
        mark_unwritten(tensor)
    if state.unwritten is None or not state.is_narrow:
        return state.unwritten
    if tensor.is_inference() or tensor._version != state.version:
        return None
    if state.was_launched:
        return state.unwritten
    # C++ or numpy may have filled it without torch's knowledge.
    is_untouched = storage.nbytes() < LAZY_FROM_BYTES and is_poison(bytes_of(storage)).all()
    return state.unwritten if is_untouched else None


def refresh_unwritten(tensor: torch.Tensor) -> None:
    """Brings the state of a tensor's storage up to date, before a launch."""
    state = state_of(tensor.untyped_storage())
    state.unwritten = current_unwritten(tensor)
    state.was_launched = True
    state.tainted = None


def allocation_of(tensor: torch.Tensor) -> object | None:
    """Identifies the allocation that the tensor's never-written elements come from. Gives None if that is not sure."""
    state = state_of(tensor.untyped_storage())
    if tensor.is_inference() or tensor._version or state.unwritten_copy:
        return None
    return state.allocation


def mark_filled(tensor: torch.Tensor, *, is_input: bool) -> None:
    """Declares that a tensor's storage holds real values. A kernel that changes an input is reported."""
    state = state_of(tensor.untyped_storage())
    state.is_input = is_input
    state.is_known = True
    state.unwritten = None


def bytes_of(storage: torch.UntypedStorage) -> NDArray[np.uint8]:
    """A view of the storage. Unlike `Tensor.numpy`, it leaves the storage free to grow, so it must not be kept."""
    memory = (ctypes.c_uint8 * storage.nbytes()).from_address(storage.data_ptr())
    return np.frombuffer(memoryview(memory), np.uint8)


def mark_unwritten(tensor: torch.Tensor) -> _core.Unwritten:
    """From now on, poison in the tensor's storage means that an element was never written."""
    state = state_of(tensor.untyped_storage())
    state.unwritten = _core.Unwritten(min(tensor.element_size(), 8), True)
    state.is_known = True
    state.is_narrow = is_narrow(tensor.dtype)
    return state.unwritten


def poison_only(tensor: torch.Tensor, unwritten_bytes: NDArray[np.bool_]) -> None:
    """Makes the flagged bytes of the tensor's storage never written, and all of its other bytes real values."""
    storage = tensor.untyped_storage()
    data = bytes_of(storage)
    poison = np.empty_like(data)
    _core.fill_poison(poison.ctypes.data, len(poison))

    # With these bytes cleared, whatever looks like poison is a real value.
    data[unwritten_bytes] = 0
    mark_unwritten(tensor).note_store(storage.data_ptr(), len(data))
    data[unwritten_bytes] = poison[unwritten_bytes]
    state = state_of(storage)
    state.was_launched = True
    state.version = 0 if tensor.is_inference() else tensor._version


def is_narrow(dtype: torch.dtype) -> bool:
    """Says whether real values of this type often look like the poison."""
    return dtype in _NARROW or (dtype.is_floating_point and dtype.itemsize == 1)
