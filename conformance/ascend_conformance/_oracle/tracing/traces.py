"""What the tracer knows of each tensor."""

import weakref
from dataclasses import dataclass

import torch
from torch import Tensor

from ascend_conformance._oracle.tracing.machines import Machines


def is_half(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize < 4


def _widened(tensor: Tensor) -> Tensor:
    return tensor.double() if tensor.is_floating_point() else tensor


@dataclass(frozen=True)
class History:
    """What went into some values."""

    is_computed: bool = False  # some arithmetic did
    is_approximate: bool = False  # more than additions did, since the last threshold
    is_rearranged_only: bool = True  # nothing did but the bits of inputs and constants
    is_from_half: bool = False  # a tensor in half precision did
    is_from_places: bool = False  # the places that a ranking gave did

    def __or__(self, other: "History") -> "History":
        return History(
            is_computed=self.is_computed or other.is_computed,
            is_approximate=self.is_approximate or other.is_approximate,
            is_rearranged_only=self.is_rearranged_only and other.is_rearranged_only,
            is_from_half=self.is_from_half or other.is_from_half,
            is_from_places=self.is_from_places or other.is_from_places,
        )


class Traces:
    """Keeps a history and a stack for each storage. Views and changes in place then need no rules of their own.

    A storage has no stack for as long as it holds the exact values itself.
    """

    def __init__(self, machines: Machines) -> None:
        self._machines = machines
        self._histories: weakref.WeakKeyDictionary[torch.UntypedStorage, History] = weakref.WeakKeyDictionary()
        self._stacks: weakref.WeakKeyDictionary[torch.UntypedStorage, Tensor] = weakref.WeakKeyDictionary()

    def history_of(self, tensor: Tensor) -> History:
        return self._histories.get(tensor.untyped_storage()) or History(is_from_half=is_half(tensor.dtype))

    def is_exact(self, tensor: Tensor) -> bool:
        return tensor.untyped_storage() not in self._stacks

    def stack_of(self, tensor: Tensor) -> Tensor:
        """Gives the exact value of a tensor and, if a rounding has reached it, its samples."""
        whole = self._stacks.get(tensor.untyped_storage())
        if whole is None:
            return _widened(tensor)[None]
        strides = (whole.stride(0), *tensor.stride())
        return whole.as_strided((len(whole), *tensor.shape), strides, whole.storage_offset() + tensor.storage_offset())

    def start_stack(self, tensor: Tensor) -> None:
        """Copies an exact storage into a stack, as is needed before a part of it becomes inexact."""
        storage = tensor.untyped_storage()
        if storage not in self._stacks:
            self._stacks[storage] = _widened(torch.empty(0, dtype=tensor.dtype).set_(storage))[None].clone()

    def record_new(self, tensor: Tensor, stack: Tensor | None, history: History) -> None:
        """Records a tensor that a step has made. With no stack, it is exact."""
        self._histories[tensor.untyped_storage()] = history
        if stack is not None and tensor.is_contiguous() and stack.is_contiguous():
            self._stacks[tensor.untyped_storage()] = stack.view(len(stack), tensor.numel())
        else:
            self._write(tensor, stack)

    def record_change(self, tensor: Tensor, stack: Tensor | None, history: History) -> None:
        """Records that a step has changed a tensor in place. The rest of its storage keeps its past."""
        self._histories[tensor.untyped_storage()] = self.history_of(tensor) | history
        self._write(tensor, stack)

    def _write(self, tensor: Tensor, stack: Tensor | None) -> None:
        if stack is None and self.is_exact(tensor):
            return
        self.start_stack(tensor)
        storage = tensor.untyped_storage()
        if stack is not None and len(stack) > len(self._stacks[storage]):
            self._stacks[storage] = self._machines.expanded(self._stacks[storage]).clone()
        self.stack_of(tensor).copy_(_widened(tensor) if stack is None else stack)
