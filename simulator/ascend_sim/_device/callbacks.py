"""The Python functions that the native backend calls."""

import torch

from ascend_sim._device import graphs, leniency
from ascend_sim._device.allocator import LAZY_FROM_BYTES
from ascend_sim._device.poisoning import GuardedMemory
from ascend_sim._session.findings import Unsupported
from ascend_sim._session.launching import calling_line
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import recorded_gap


class MissingOnTheCpu(Unsupported, NotImplementedError):
    """The CPU has no kernel for an operator or a dtype. An NPU may well have one."""


def _map_lazily(size: int) -> torch.Tensor:
    with torch._C._DisableTorchDispatch():
        # Only a large mapping is lazy, and the part that is not used costs nothing.
        return GuardedMemory(max(size, LAZY_FROM_BYTES)).tensor(torch.uint8, [size], [1])


def _refuse(operator: str, cause: str) -> None:
    __tracebackhide__ = True
    if cause.startswith("Could not run"):
        cause = "the CPU has no kernel for it"
    raise recorded_gap(MissingOnTheCpu(f"the simulated device cannot run {operator}: {cause}", calling_line()))


def _mixed_devices(operator: str) -> None:
    leniency.warn(f"{operator} has operands on both the NPU and the CPU", "Put them on one device")


def implement(patches: Patches) -> None:
    """Registers each function as an operator, which is how `native/callbacks.h` reaches it."""
    library = patches.enter_context(torch.library._scoped_library("ascend_sim", "FRAGMENT"))
    for schema, function in {
        "map_lazily(int size) -> Tensor": _map_lazily,
        "refuse(str operator, str cause) -> ()": _refuse,
        "mixed_devices(str operator) -> ()": _mixed_devices,
        "host_waits(str call) -> ()": graphs.note_host_wait,
    }.items():
        library.impl(library.define(schema), function, "CPU")
