"""Running error analysis: fp64 values, each with a bound on how far fp32 arithmetic can have strayed from it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ascend_conformance._judging.expected import FP32_ROUNDOFF, roundoff, sum_error, underflow


@dataclass(frozen=True)
class Ball:
    value: Tensor
    radius: Tensor

    @classmethod
    def exact(cls, values: Tensor) -> "Ball":
        return cls(values.double(), torch.zeros(values.shape, dtype=torch.float64))

    @classmethod
    def number(cls, value: float) -> "Ball":
        return cls.exact(torch.tensor(value, dtype=torch.float64)).rounded()

    @classmethod
    def joined(cls, parts: Sequence["Ball"]) -> "Ball":
        return cls(torch.cat([part.value for part in parts], -1), torch.cat([part.radius for part in parts], -1))

    @property
    def largest(self) -> Tensor:
        return self.value.abs() + self.radius

    def arranged(self, change: Callable[[Tensor], Tensor]) -> "Ball":
        """For indexing, reshaping and other changes that compute nothing."""
        return Ball(change(self.value), change(self.radius))

    def rounded(self, dtype: torch.dtype = torch.float32) -> "Ball":
        return Ball(self.value, self.radius + roundoff(dtype) * self.largest + underflow(dtype))

    def __add__(self, other: "Ball") -> "Ball":
        # Relative to the terms, so that they may be added in any order.
        return Ball(
            self.value + other.value, self.radius + other.radius + FP32_ROUNDOFF * (self.largest + other.largest)
        )

    def __sub__(self, other: "Ball") -> "Ball":
        return self + Ball(-other.value, other.radius)

    def __mul__(self, other: "Ball") -> "Ball":
        return Ball(self.value * other.value, self.radius * other.largest + self.value.abs() * other.radius).rounded()

    def __matmul__(self, other: "Ball") -> "Ball":
        slack = self.radius + sum_error(self.value.shape[-1]) * self.largest
        return Ball(self.value @ other.value, slack @ other.largest + self.value.abs() @ other.radius).rounded()

    def sum(self, *axes: int) -> "Ball":
        terms = math.prod(self.value.shape[axis] for axis in axes)
        return Ball(self.value.sum(axes), (self.radius + sum_error(terms) * self.largest).sum(axes))

    def through(self, monotonic: Callable[[Tensor], Tensor], own_error: Callable[[Tensor], Tensor]) -> "Ball":
        """`own_error` is given the function's value."""
        value, low, high = (monotonic(self.value + side * self.radius) for side in (0, -1, 1))
        return Ball(value, torch.maximum((high - value).abs(), (low - value).abs()) + own_error(value))
