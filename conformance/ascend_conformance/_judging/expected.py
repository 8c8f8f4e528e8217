"""What an operator expects of each result."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

FP32_ROUNDOFF = 2.0**-24


def roundoff(dtype: torch.dtype) -> float:
    return torch.finfo(dtype).eps / 2


def sum_error(terms: int) -> float:
    """Relative to the sum of sizes. Matrix units truncate, so a part of it grows with every few terms."""
    return FP32_ROUNDOFF * (16 + math.sqrt(terms) + terms / 4)


def underflow(dtype: torch.dtype) -> float:
    return roundoff(dtype) * torch.finfo(dtype).tiny + torch.finfo(torch.float32).tiny


@dataclass(frozen=True)
class Exact:
    """Equal bit for bit, except that any NaN equals any NaN."""

    name: str
    value: Tensor
    optional: bool = False

    @property
    def dtype(self) -> torch.dtype:
        return self.value.dtype


@dataclass(frozen=True)
class Bounded:
    """Near an fp64 value: past `tight` is a warning and past `loose` an error. An infinity must be met exactly."""

    name: str
    value: Tensor
    dtype: torch.dtype
    tight: Tensor
    loose: Tensor
    optional: bool = False  # the implementation may return None for it
    # From plain operators in the same precision, for Huawei's ratios. An LSE has none: its error is not relative.
    benchmark: Tensor | None = None
    floor: float = -math.inf  # where the value is below this, -inf is as good

    def error(self, actual: Tensor) -> Tensor:
        is_met = (actual == self.value) | (actual.isneginf() & (self.value < self.floor))
        return (actual.double() - self.value).abs().masked_fill(is_met, 0)


@dataclass(frozen=True)
class Satisfying:
    """Any result will do that has some properties. `value` is the trivial answer, and gives the shape and dtype."""

    name: str
    value: Tensor
    problem: Callable[[Tensor], tuple[str, str] | None]  # the variety of fault, and what to say of it
    scores: Callable[[Tensor], dict[str, float]]
    optional: bool = False

    @property
    def dtype(self) -> torch.dtype:
        return self.value.dtype


Expected = Exact | Bounded | Satisfying
