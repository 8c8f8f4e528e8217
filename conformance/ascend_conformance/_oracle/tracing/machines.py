"""The simulated machines: which row of a stack is which, and how each of them rounds."""

import functools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

_FP64_BITS = 53
# Subnormal numbers with a smaller step than this are too small to matter.
_NEGLIGIBLE_STEP = 1e-30


def _significant_bits(dtype: torch.dtype) -> int:
    return 1 - round(math.log2(torch.finfo(dtype).eps))


def coarser(*dtypes: torch.dtype) -> torch.dtype:
    """Gives the floating-point dtype with the fewest significant bits."""
    return min(dtypes, key=_significant_bits)


@dataclass(frozen=True)
class _Grids:
    """Columns with one entry for each row of a stack."""

    shift: Tensor
    dropped_bits: Tensor
    subnormal_offset: Tensor | None


@functools.cache
def _grids(samples: int, dtypes: tuple[torch.dtype, ...]) -> _Grids:
    shifts, dropped_bits, offsets = [1.0], [0], [0.0]
    for dtype in dtypes:
        step = torch.finfo(dtype).tiny * torch.finfo(dtype).eps
        for sample in range(samples):
            shifts.append(2 ** -((sample + 1 / math.pi) / samples))
            dropped_bits.append((1 << _FP64_BITS - _significant_bits(dtype)) - 1)
            # Adding this in fp64 and taking it away again rounds to a multiple of the step.
            offsets.append(1.5 * 2**52 * step if step > _NEGLIGIBLE_STEP else 0.0)
    return _Grids(
        shift=torch.tensor(shifts, dtype=torch.float64),
        dropped_bits=torch.tensor(dropped_bits, dtype=torch.int64),
        subnormal_offset=torch.tensor(offsets, dtype=torch.float64) if any(offsets) else None,
    )


class Machines:
    """Lays out a stack: the exact row, `samples` rows for the tight bound, and maybe as many for the loose one."""

    def __init__(self, samples: int, levels: int) -> None:
        self.samples = samples
        self.levels = levels
        self.rows = 1 + samples * levels
        self._generator = torch.Generator().manual_seed(0)

    def level(self, stack: Tensor, number: int) -> Tensor:
        """Gives the samples of one level: 0 for the tight bound and 1 for the loose one."""
        return stack[1 + number * self.samples : 1 + (number + 1) * self.samples]

    def expanded(self, stack: Tensor) -> Tensor:
        """Gives a stack all its rows. One that no rounding has reached has a single row."""
        return stack.expand(self.rows, *stack.shape[1:])

    def rounded(self, stack: Tensor, dtypes: tuple[torch.dtype, ...]) -> Tensor:
        """Rounds each level to the precision of its dtype. A number that the dtype can hold stays as it is.

        Equal numbers round alike, as on a real machine. No number overflows.
        """
        grids = _grids(self.samples, dtypes[: self.levels])
        column = (-1, *[1] * (stack.ndim - 1))
        dropped_bits = grids.dropped_bits.view(column)
        bits = stack.view(torch.int64)
        is_exact = len(stack) == 1 and not (bits & grids.dropped_bits.max()).any()
        if is_exact and grids.subnormal_offset is None:
            return stack
        fits = (bits & dropped_bits) == 0
        shifted = stack * grids.shift.view(column)
        if grids.subnormal_offset is not None:
            offset = grids.subnormal_offset.view(column)
            fits &= stack + offset - offset == stack
            if is_exact and fits.all():
                return stack
            shifted.add_(offset).sub_(offset)
        shifted.view(torch.int64).add_((dropped_bits + 1) // 2).bitwise_and_(~dropped_bits)
        return torch.where(fits, stack, shifted.div_(grids.shift.view(column)))

    def noise(self, shape: torch.Size) -> Tensor:
        """Gives `samples` rows of random numbers around 0. Each second row is the negative of the one before it."""
        drawn = torch.randn((self.samples // 2, 1, *shape), generator=self._generator, dtype=torch.float32)
        return torch.cat([drawn, -drawn], 1).flatten(0, 1)

    def with_error(self, stack: Tensor, amplitude: Tensor, first_level: int = 0) -> Tensor:
        """Adds an error of this size and of random sign to the samples of each level from `first_level` on."""
        signs = torch.empty((self.samples, *stack.shape[1:]), dtype=torch.int8)
        errors = signs.random_(2, generator=self._generator).mul_(2).sub_(1) * amplitude
        stack = stack if len(stack) > 1 else self.expanded(stack).clone()
        for number in range(first_level, self.levels):
            self.level(stack, number).add_(errors)
        return stack
