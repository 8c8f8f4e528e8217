"""Makes the device sum half floats in fp32, as an NPU does, where torch's CPU kernel sums them in their own type."""

import functools
from typing import Any

import torch

from ascend_sim._device import backend
from ascend_sim._session.patches import Patches

# With every second target ignored, the CPU's mean loss in fp16 is off by several percent.
_OPERATORS = ("nll_loss_forward", "nll_loss2d_forward")
# This key is in every call, and comes after autograd and autocast.
_KEY = "BackendSelect"
_LATER_KEYS = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)


def _run(operator: Any, keys: torch._C.DispatchKeySet, first: torch.Tensor, *rest: Any) -> Any:
    dtype = first.dtype
    # A kernel that a project has registered must get the types that its caller passed.
    is_replaced = f"aten/{operator.overloadpacket.__name__}/PrivateUse1" in torch.library._impls
    if is_replaced or not (backend.is_on_device(first) and dtype in (torch.float16, torch.bfloat16)):
        return operator.redispatch(keys & _LATER_KEYS, first, *rest)
    widened = [each.float() if getattr(each, "dtype", None) == dtype else each for each in (first, *rest)]
    return tuple(result.to(dtype) for result in operator.redispatch(keys & _LATER_KEYS, *widened))


def sum_in_fp32(patches: Patches) -> None:
    """Registers the wider forms with torch's dispatcher."""
    library = patches.enter_context(torch.library._scoped_library("aten", "IMPL"))
    for name in _OPERATORS:
        library.impl(name, functools.partial(_run, getattr(torch.ops.aten, name).default), _KEY, with_keyset=True)
