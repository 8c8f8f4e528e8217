"""Sets up the simulated `npu` device. One part lasts as long as the process, and one as long as a simulation."""

from typing import Any

import torch
import torch.utils._device

from ascend_sim._device import (
    addresses,
    autocast,
    autograd,
    backend,
    callbacks,
    copies,
    half_sums,
    host_writes,
    leniency,
    npu_module,
    reads,
)
from ascend_sim._device.poisoning import GuardPolicy, poison_new_tensors
from ascend_sim._session.findings import SetupError
from ascend_sim._session.patches import Patches

# torch cannot take a device's name back, and its tensors outlive a simulation. So these are never undone.
_lasting = Patches()


def _require_a_free_name() -> None:
    """torch has room for one device of another vendor."""
    owner = torch._C._get_privateuse1_backend_name()
    if owner == "privateuseone":
        return
    rival = "the real torch_npu" if owner == "npu" else f"the library of the `{owner}` device"
    raise SetupError(
        f"The simulated npu device cannot start, because {rival} is loaded in this process. "
        "Set TORCH_DEVICE_BACKEND_AUTOLOAD=0, and import torch_npu only inside the simulation."
    )


def start_device() -> None:
    """Gives torch the `npu` device. It must be called only once in a process."""
    _require_a_free_name()
    backend.load()
    callbacks.implement(_lasting)
    torch._register_device_module("npu", npu_module)
    npu_module.default_generators = (torch.ops.ascend_sim.default_generator(),)
    npu_module.manual_seed(torch.initial_seed())
    autocast.register_casts(_lasting)
    half_sums.sum_in_wider_types(_lasting)
    autograd.run_backward_in_the_calling_thread(_lasting)
    leniency.accept_what_a_device_refuses(_lasting)
    # `Module.to` then moves each parameter in place, as under torch_npu, so that an optimizer keeps it.
    library = _lasting.enter_context(torch.library._scoped_library("aten", "IMPL"))
    library.impl("_has_compatible_shallow_copy_type", _are_dense, "PrivateUse1")


def _are_dense(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    return all(each.layout == torch.strided and (each.is_cpu or backend.is_on_device(each)) for each in (tensor, other))


def _to_npu(tensor: torch.Tensor, device: object = None, non_blocking: bool = False, **options: Any) -> torch.Tensor:
    return tensor.to("npu", non_blocking=non_blocking, **options)


def _forget_default_device() -> None:
    """Code that runs after a simulation must not go on making tensors on its device."""
    default = torch.utils._device.CURRENT_DEVICE
    if default is not None and default.type == "npu" and not npu_module.is_available():
        torch.set_default_device(None)


def prepare_device() -> None:
    """Builds the device now, if that has not been done for this torch. Raises `SetupError` if it cannot."""
    backend.build()


def install_device(patches: Patches, guard_policy: GuardPolicy) -> None:
    """Makes the device available, and follows never-written memory, until the patches are undone."""
    # torch caches the identities of its factories, which must be those of the real ones.
    torch.utils._device._device_constructors()
    patches.callback(_forget_default_device)
    patches.attribute(npu_module, "_is_simulating", True)
    patches.attribute(torch.Tensor, "npu", _to_npu)
    patches.attribute(torch.Tensor, "is_npu", property(backend.is_on_device))
    patches.attribute(torch.nn.Module, "npu", lambda module, device=None: module.to("npu"))
    # `torch.accelerator` then has no cache to empty and no memory to count.
    patches.attribute(torch._C, "_accelerator_isAllocatorInitialized", lambda: False)
    poison_new_tensors(patches, guard_policy)
    addresses.remember_addresses(patches)
    copies.follow_copies(patches)
    host_writes.follow_host_writes(patches)
    reads.prepare_to_watch(patches)
