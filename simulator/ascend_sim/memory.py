"""GuardedMemory allocation and poison. They also work outside a simulation, and on a real device."""

import contextlib
from collections.abc import Iterator

from ascend_sim._device import allocator
from ascend_sim._device.allocator import GUARD_BYTES, LAZY_FROM_BYTES, POISON, GuardedMemory, GuardPolicy, mark_filled
from ascend_sim._device.npu_device import place_on_npu
from ascend_sim._session.patches import Patches

__all__ = [
    "GUARD_BYTES",
    "LAZY_FROM_BYTES",
    "POISON",
    "GuardPolicy",
    "GuardedMemory",
    "mark_filled",
    "place_on_npu",
    "poisoning",
]


@contextlib.contextmanager
def poisoning(guard_policy: GuardPolicy) -> Iterator[None]:
    """Fills what `torch.empty` and the like return with poison, on any device. A simulation does this by itself."""
    with Patches() as patches:
        allocator.poison_new_tensors(patches, guard_policy)
        yield
