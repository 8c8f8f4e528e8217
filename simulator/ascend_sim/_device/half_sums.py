"""Makes the device sum in a wider type where torch's CPU kernel loses precision. Tests take it for a reference."""

import functools
from typing import Any

import torch

from ascend_sim._device import backend
from ascend_sim._device.dispatch_keys import EVERY_CALL_KEY, LATER_KEYS
from ascend_sim._session.patches import Patches

_HALF_FLOATS = {torch.float16: torch.float32, torch.bfloat16: torch.float32}
# For each operator, the type in which it computes each type of input.
_WIDER_TYPES = {
    # With every second target ignored, the CPU's mean loss in fp16 is off by several percent.
    "nll_loss_forward": _HALF_FLOATS,
    "nll_loss2d_forward": _HALF_FLOATS,
    # The CPU rounds the sum of the exponentials, and its logarithm, to the half float.
    "_log_softmax": _HALF_FLOATS,
    # The CPU adds a row's gradients one after another. With 32,000 classes, that loses seven bits of fp32.
    "_log_softmax_backward_data": {**_HALF_FLOATS, torch.float32: torch.float64},
}


def _widened(argument: Any, dtype: torch.dtype, wider: torch.dtype) -> Any:
    if isinstance(argument, torch.Tensor):
        return argument.to(wider) if argument.dtype == dtype else argument
    return wider if argument is dtype else argument


def _run(operator: Any, keys: torch._C.DispatchKeySet, first: torch.Tensor, *rest: Any) -> Any:
    name = operator.overloadpacket.__name__
    dtype = first.dtype
    wider = _WIDER_TYPES[name].get(dtype)
    # A kernel that a project has registered must get the types that its caller passed.
    is_replaced = f"aten/{name}/PrivateUse1" in torch.library._impls
    # Such a call, as `log_softmax` with `half_to_float`, gives a result of another type.
    changes_type = any(each is True or (isinstance(each, torch.dtype) and each != dtype) for each in rest)
    if wider is None or is_replaced or changes_type or not backend.is_on_device(first):
        return operator.redispatch(keys & LATER_KEYS, first, *rest)
    results = operator.redispatch(keys & LATER_KEYS, *(_widened(each, dtype, wider) for each in (first, *rest)))
    if isinstance(results, torch.Tensor):
        return results.to(dtype)
    return tuple(result.to(dtype) for result in results)


def sum_in_wider_types(patches: Patches) -> None:
    """Registers the wider forms with torch's dispatcher."""
    library = patches.enter_context(torch.library._scoped_library("aten", "IMPL"))
    for name in _WIDER_TYPES:
        library.impl(
            name, functools.partial(_run, getattr(torch.ops.aten, name).default), EVERY_CALL_KEY, with_keyset=True
        )
