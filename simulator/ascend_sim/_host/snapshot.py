"""Undoes what a trial launch wrote, and keeps it for comparison with another trial's."""

from collections.abc import Iterable

import torch

from ascend_sim._executor.tensors import Argument
from ascend_sim._host import allocator

# Configs sum in different orders; a difference past this share of the largest value is more than that.
_CLEAR_DIFFERENCE = 0.05


def _distinct(tensor: torch.Tensor) -> torch.Tensor:
    """A view with no repeated element. Writing through it does not count as a write by torch."""
    shape = [size if stride else min(size, 1) for size, stride in zip(tensor.shape, tensor.stride())]
    return tensor.data.as_strided(shape, tensor.stride())


class Snapshot:
    def __init__(self) -> None:
        self._saved: list[tuple[str, torch.Tensor, torch.Tensor]] = []
        self._results: dict[str, torch.Tensor] = {}

    def save(self, arguments: Iterable[Argument]) -> None:
        for argument in arguments:
            if not allocator.notes_on(argument.tensor.untyped_storage()).is_input:
                view = _distinct(argument.tensor)
                self._saved.append((argument.name, view, view.clone()))

    def restore(self) -> None:
        self._results = {name: view.clone() for name, view, _ in self._saved}
        for _, view, before in reversed(self._saved):
            view.copy_(before)
        self._saved.clear()

    def first_difference(self, other: "Snapshot") -> str | None:
        for name in self._results.keys() & other._results.keys():
            mine, theirs = self._results[name], other._results[name]
            if mine.is_floating_point() and mine.numel():
                allowed = _CLEAR_DIFFERENCE * mine.nan_to_num(0, 0, 0).abs().max().item()
                if not torch.allclose(mine, theirs, rtol=0, atol=allowed, equal_nan=True):
                    return name
            elif not torch.equal(mine, theirs):
                return name
        return None
