"""What `ascend_conformance` needs of this package.

The two are released together, so these names may change at any time.
"""

import contextlib
from collections.abc import Iterator

from ascend_sim._ascendc.compiling.compiler import require_compiler
from ascend_sim._ascendc.proposing.proposal import propose_tables
from ascend_sim._device.allocator import LAZY_FROM_BYTES, POISON, mark_filled, place_on_npu
from ascend_sim._device.backend import host_view, is_on_device
from ascend_sim._device.blank_tensors import MOST_REAL_INTEGERS, BlankResults, blank_tensor
from ascend_sim._device.graphs import is_current_stream_capturing
from ascend_sim._device.large_work import allow_lazy_tensors, foresee_products
from ascend_sim._device.npu_device import prepare_device
from ascend_sim._device.poisoning import GUARD_BYTES, GuardedMemory, GuardPolicy, poison_new_tensors
from ascend_sim._device.result_forms import form_of
from ascend_sim._host.modules import note_gap
from ascend_sim._host.subprocesses import run_in_subprocesses
from ascend_sim._host.torch_npu import add_answers, is_simulating
from ascend_sim._session.chips import find_chip
from ascend_sim._session.coverage import Branch, Coverage
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session, is_in_long_loop
from ascend_sim._simulation import describe_front_ends, leave_parent_simulation, preload, require_front_end
from ascend_sim._triton.installation import find_installation, missing_triton

__all__ = [
    "GUARD_BYTES",
    "LAZY_FROM_BYTES",
    "MOST_REAL_INTEGERS",
    "POISON",
    "Branch",
    "Coverage",
    "GuardPolicy",
    "GuardedMemory",
    "Patches",
    "add_answers",
    "allow_lazy_tensors",
    "blank_tensor",
    "describe_front_ends",
    "find_chip",
    "find_installation",
    "foresee_products",
    "form_of",
    "host_view",
    "is_current_stream_capturing",
    "is_in_long_loop",
    "is_on_device",
    "is_simulating",
    "leave_parent_simulation",
    "mark_filled",
    "missing_triton",
    "note_gap",
    "place_on_npu",
    "poisoning",
    "preload",
    "prepare_device",
    "propose_tables",
    "require_compiler",
    "require_front_end",
    "run_in_subprocesses",
    "sampling",
]


@contextlib.contextmanager
def poisoning(guard_policy: GuardPolicy) -> Iterator[None]:
    """Fills what `torch.empty` and the like return with poison, on any device. A simulation does this by itself."""
    with Patches() as patches:
        poison_new_tensors(patches, guard_policy)
        yield


@contextlib.contextmanager
def sampling() -> Iterator[None]:
    """Lets the active simulation run a call on huge tensors, by leaving out nearly all of its work.

    Only the addresses that a Triton kernel computes are still right.
    """
    with Patches() as patches, BlankResults():
        patches.attribute(Session.active, "is_sampling", True)
        yield
