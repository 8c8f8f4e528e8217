"""Undoes what a trial launch wrote, and keeps it for comparison with another trial's."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from ascend_sim._device import allocator
from ascend_sim._device.backend import host_view
from ascend_sim._triton.agreement import Tolerance, agree, cancellation_error, typical_size
from ascend_sim._triton.executor.tensors import Argument

# To normalise a row twice moves its values by about this many roundings.
_ROUNDINGS = 4
# The simulation watches `torch.Tensor`'s methods for reads of never-written memory. These are the unwatched ones.
_Plain = torch._C.TensorBase


def _distinct(tensor: torch.Tensor) -> torch.Tensor:
    """A view with no repeated element. Writing through it does not count as a write by torch."""
    shape = [size if stride else min(size, 1) for size, stride in zip(tensor.shape, tensor.stride())]
    return host_view(tensor).as_strided(shape, tensor.stride())


def _copy(view: torch.Tensor) -> torch.Tensor:
    return _Plain.clone(view, memory_format=torch.contiguous_format)


def _bytes(copy: torch.Tensor) -> NDArray[np.uint8]:
    return copy.as_strided([copy.numel()], [1]).view(torch.uint8).numpy()


def _numbers(copy: torch.Tensor) -> NDArray[np.float64]:
    return _Plain.double(copy).numpy()


def same_bits(mine: torch.Tensor, theirs: torch.Tensor) -> bool:
    return np.array_equal(_bytes(mine), _bytes(theirs))


def same_but_for_rounding(mine: torch.Tensor, theirs: torch.Tensor) -> bool:
    if not mine.is_floating_point():
        return same_bits(mine, theirs)
    allowed = _ROUNDINGS * torch.finfo(mine.dtype).eps
    return np.allclose(_numbers(mine), _numbers(theirs), rtol=allowed, atol=0, equal_nan=True)


def same_but_for_noise(mine: torch.Tensor, theirs: torch.Tensor) -> bool:
    """Is like `same_but_for_rounding`, but lets an element near 0 move as far as a typical one."""
    if not mine.is_floating_point():
        return same_bits(mine, theirs)
    numbers = _numbers(mine)
    share = _ROUNDINGS * torch.finfo(mine.dtype).eps
    return np.allclose(numbers, _numbers(theirs), rtol=share, atol=share * typical_size(numbers), equal_nan=True)


def roughly_the_same(
    mine: torch.Tensor, theirs: torch.Tensor, tolerance: Tolerance, inputs: Iterable[torch.Tensor]
) -> bool:
    """Says whether two results of a kernel with these inputs differ only as another order of summing would."""
    if not mine.is_floating_point():
        return same_bits(mine, theirs)
    if agree(_numbers(mine), _numbers(theirs), tolerance):
        return True
    # If every sum cancels, only the inputs show how large its terms were. The smallest may scale the others.
    floats = [_numbers(_copy(_distinct(tensor))) for tensor in inputs if tensor.is_floating_point()]
    errors = [cancellation_error(terms, mine.numel()) for terms in floats]
    error = min(filter(None, errors), default=0.0)
    return agree(_numbers(mine), _numbers(theirs), tolerance, least_allowed=error)


def _count_unwritten(copy: torch.Tensor) -> int:
    matches = allocator.is_poison(_bytes(copy)).reshape(-1, copy.element_size())
    # Column by column, since numpy is slow to reduce along a short axis.
    return int(np.count_nonzero(functools.reduce(np.logical_and, matches.T)))


@dataclass
class _Saved:
    """One argument, with copies of its values before and after a trial."""

    name: str
    view: torch.Tensor
    before: torch.Tensor
    after: torch.Tensor


class Snapshot:
    """The values of the arguments that one trial may change."""

    def __init__(self) -> None:
        # The arguments that a kernel may write. A hook may change the others that are saved.
        self.written: set[str] = set()
        self._saved: dict[object, _Saved] = {}

    def save(self, name: str, tensor: torch.Tensor) -> None:
        """Keeps the tensor's present values, unless earlier ones are kept."""
        key = (name, tensor.data_ptr(), tensor.shape, tensor.stride())
        state = allocator.state_of(tensor.untyped_storage())
        if key not in self._saved and not state.is_input:
            # This config may leave gaps where another did not.
            state.searched.clear()
            view = _distinct(tensor)
            before = _copy(view)
            self._saved[key] = _Saved(name, view, before, before)

    def save_written(self, arguments: Iterable[Argument]) -> None:
        for argument in arguments:
            self.written.add(argument.name)
            self.save(argument.name, argument.tensor)

    def undo(self) -> None:
        for saved in self._saved.values():
            saved.after = _copy(saved.view)
        for saved in reversed(self._saved.values()):
            _Plain.copy_(saved.view, saved.before)

    def redo(self) -> None:
        for saved in self._saved.values():
            _Plain.copy_(saved.view, saved.after)

    def began_unwritten(self) -> bool:
        """Says whether every saved tensor was still as `torch.empty` returned it."""
        return all(_count_unwritten(saved.before) == saved.before.numel() for saved in self._saved.values())

    def began_with_data(self, name: str) -> bool:
        """Says whether an argument held floats other than 0, unlike a counter, a new sum or `torch.empty`."""
        for saved in self._saved.values():
            if saved.name == name and saved.before.is_floating_point() and typical_size(_numbers(saved.before)) > 0:
                return True
        return False

    def left_unwritten(self, name: str) -> int:
        """Counts the elements of an argument that were still never written after this undone trial."""
        return sum(_count_unwritten(saved.after) for saved in self._saved.values() if saved.name == name)

    def differences(self, other: "Snapshot", same: Callable[[torch.Tensor, torch.Tensor], bool]) -> list[str]:
        """Names the arguments that this undone trial left otherwise than the other one did."""
        names = []
        for key, saved in self._saved.items():
            if key in other._saved and not same(saved.after, other._saved[key].after):
                names.append(saved.name)
        return names
