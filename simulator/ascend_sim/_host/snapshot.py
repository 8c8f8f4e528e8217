"""Undoes what a trial launch wrote, and keeps it for comparison with another trial's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch

from ascend_sim._executor.tensors import Argument
from ascend_sim._host import allocator

# Configs sum in different orders; a difference past this share of the largest value is more than that.
_CLEAR_DIFFERENCE = 0.05
# To normalise a row twice moves its values by about this many roundings.
_ROUNDINGS = 4


def _distinct(tensor: torch.Tensor) -> torch.Tensor:
    """A view with no repeated element. Writing through it does not count as a write by torch."""
    shape = [size if stride else min(size, 1) for size, stride in zip(tensor.shape, tensor.stride())]
    return tensor.data.as_strided(shape, tensor.stride())


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    flat = tensor.flatten().clone(memory_format=torch.contiguous_format)
    return flat.as_strided([flat.numel()], [1]).view(torch.uint8)


def same_bits(mine: torch.Tensor, theirs: torch.Tensor) -> bool:
    return torch.equal(_bytes(mine), _bytes(theirs))


def same_but_for_rounding(mine: torch.Tensor, theirs: torch.Tensor) -> bool:
    if not mine.is_floating_point():
        return same_bits(mine, theirs)
    allowed = _ROUNDINGS * torch.finfo(mine.dtype).eps
    return torch.allclose(mine.double(), theirs.double(), rtol=allowed, atol=0, equal_nan=True)


def roughly_the_same(mine: torch.Tensor, theirs: torch.Tensor) -> bool:
    if not mine.is_floating_point() or not mine.numel():
        return same_bits(mine, theirs)
    allowed = _CLEAR_DIFFERENCE * mine.double().nan_to_num(0, 0, 0).abs().max().item()
    return torch.allclose(mine.double(), theirs.double(), rtol=0, atol=allowed, equal_nan=True)


@dataclass
class _Saved:
    name: str
    view: torch.Tensor
    before: torch.Tensor
    after: torch.Tensor


class Snapshot:
    def __init__(self) -> None:
        # The arguments that a kernel may write. A hook may change the others that are saved.
        self.written: set[str] = set()
        self._saved: dict[object, _Saved] = {}

    def save(self, name: str, tensor: torch.Tensor) -> None:
        """Keeps the tensor's present values, unless earlier ones are kept."""
        key = (name, tensor.data_ptr(), tensor.shape, tensor.stride())
        if key not in self._saved and not allocator.notes_on(tensor.untyped_storage()).is_input:
            view = _distinct(tensor)
            before = view.clone()
            self._saved[key] = _Saved(name, view, before, before)

    def save_written(self, arguments: Iterable[Argument]) -> None:
        for argument in arguments:
            self.written.add(argument.name)
            self.save(argument.name, argument.tensor)

    def undo(self) -> None:
        for saved in self._saved.values():
            saved.after = saved.view.clone()
        for saved in reversed(self._saved.values()):
            saved.view.copy_(saved.before)

    def redo(self) -> None:
        for saved in self._saved.values():
            saved.view.copy_(saved.after)

    def began_unwritten(self) -> bool:
        """Says whether every saved tensor was still as `torch.empty` returned it."""
        return all(allocator.is_poison(_bytes(saved.before).numpy()).all() for saved in self._saved.values())

    def differences(self, other: "Snapshot", same: Callable[[torch.Tensor, torch.Tensor], bool]) -> list[str]:
        """Names the arguments that this undone trial left otherwise than the other one did."""
        names = []
        for key, saved in self._saved.items():
            if key in other._saved and not same(saved.after, other._saved[key].after):
                names.append(saved.name)
        return names
