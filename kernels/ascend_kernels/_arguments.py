"""Checks of arguments, with errors that name them."""

import itertools
import math
import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor

FLOATS = (torch.float16, torch.bfloat16, torch.float32)
INDICES = (torch.int32, torch.int64)


def require_tensor(
    name: str, value: object, axes: str | None, dtypes: Collection[torch.dtype], beside: Tensor | None = None
) -> None:
    """Checks a tensor's dtype and rank, and that it is on the same device as `beside`.

    `axes` names its axes, as in "B, S, D". None allows any number.
    """
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
    if value.dtype not in dtypes:
        raise TypeError(f"{name} must have dtype {' or '.join(map(str, dtypes))}, not {value.dtype}")
    if axes is not None and value.ndim != axes.count(",") + 1:
        raise ValueError(f"{name} must have shape [{axes}], not {list(value.shape)}")
    if beside is not None and value.device != beside.device:
        raise ValueError(f"{name} is on {value.device}, but the other arguments are on {beside.device}")


def require_integer(name: str, value: Any, lowest: int) -> int:
    """Checks that a value is an integer of at least `lowest`, and gives it as an int."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if value < lowest:
        raise ValueError(f"{name} must be at least {lowest}, not {value}")
    return operator.index(value)


def require_between(name: str, values: Tensor, lowest: int | None, highest: int) -> None:
    """Checks the range of a tensor's values. This waits for the device, but keeps kernels inside their tensors."""
    if values.numel():
        smallest, largest = torch.stack(torch.aminmax(values)).tolist()
        if largest > highest:
            raise ValueError(f"{name} holds {largest}, but may not exceed {highest}")
        if lowest is not None and smallest < lowest:
            raise ValueError(f"{name} holds {smallest}, but may not be below {lowest}")


def require_number(name: str, value: Any) -> float:
    """Checks that a value is a finite number, and gives it as a float."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def require_shape(name: str, tensor: Tensor, shape: Sequence[int]) -> None:
    """Checks a shape that follows from the other arguments."""
    if list(tensor.shape) != list(shape):
        raise ValueError(f"{name} must have shape {list(shape)} to match the other arguments, not {list(tensor.shape)}")


def require_writable(name: str, tensor: Tensor) -> None:
    """Checks that a tensor which is changed in place is not an expanded one, whose elements share memory."""
    if tensor.numel() and any(size > 1 and not stride for size, stride in zip(tensor.shape, tensor.stride())):
        raise ValueError(f"{name} is changed in place, so it may not have a stride of 0")


def require_slots(name: str, slots: Tensor, available: int) -> None:
    """Checks that slots are distinct and below `available`, or -1 for padding. This waits for the device."""
    slots = slots.cpu()
    require_between(name, slots, -1, available - 1)
    distinct, counts = slots[slots >= 0].unique(return_counts=True)
    if (counts > 1).any():
        raise ValueError(f"{name} holds {int(distinct[counts > 1][0])} more than once")


def request_lengths(name: str, cumulative: Tensor, tokens: Tensor) -> list[int]:
    """Checks cumulative lengths, and gives each request's length. This waits for the device."""
    require_tensor(name, cumulative, "B + 1", [torch.int32], beside=tokens)
    ends = cumulative.tolist()
    if ends[:1] != [0] or ends[-1] != len(tokens) or ends != sorted(ends):
        raise ValueError(f"{name} must rise from 0 to the number of tokens, {len(tokens)}")
    return [end - start for start, end in itertools.pairwise(ends)]
