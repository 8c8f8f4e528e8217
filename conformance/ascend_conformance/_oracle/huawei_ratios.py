"""Huawei's dual-benchmark ratios: MARE, MERE and RMSE, as multiples of those of plain operators."""

import math
import operator
from typing import Any

import torch
from msgspec import Struct
from torch import Tensor

from ascend_reports import Precision

# Below the first, values are counted and not measured; the second is their allowed error. The first is also
# the floor under a ratio's denominator.
_SMALL = {"float16": (2.0**-11, 2.0**-16), "bfloat16": (2.0**-8, 2.0**-16), "float32": (2.0**-14, 2.0**-30)}
_GRADES: dict[Any, tuple[float, ...]] = {"L2": (2, 1.2, 1.2, 2), "L1": (5, 1.5, 1.5, 2), "L0": (10, 2, 2, 2)}


class _Sums(Struct, array_like=True):
    largest_relative: float
    relative: float
    squares: float
    small_misses: int

    def __add__(self, other: "_Sums") -> "_Sums":
        largest, misses = max(self.largest_relative, other.largest_relative), self.small_misses + other.small_misses
        return _Sums(largest, self.relative + other.relative, self.squares + other.squares, misses)

    def metrics(self, count: int) -> tuple[float, float, float]:
        return self.largest_relative, self.relative / count, math.sqrt(self.squares / count)


class ErrorSums(Struct):
    dtype: str
    count: int
    actual: _Sums
    benchmark: _Sums

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        return ErrorSums(
            self.dtype, self.count + other.count, self.actual + other.actual, self.benchmark + other.benchmark
        )

    def graded(self, result: str, inputs: str) -> Precision:
        pairs = zip(self.actual.metrics(self.count), self.benchmark.metrics(self.count))
        mare, mere, rmse = (ours / max(theirs, _SMALL[self.dtype][0]) for ours, theirs in pairs)
        small = self.actual.small_misses / max(self.benchmark.small_misses, 1)
        reached = (name for name, limits in _GRADES.items() if all(map(operator.le, (mare, mere, rmse, small), limits)))
        grade: Any = next(reached, "none")
        return Precision(result=result, dtype=inputs, mare=mare, mere=mere, rmse=rmse, small_values=small, grade=grade)


def measure_errors(actual: Tensor, benchmark: Tensor, golden: Tensor) -> ErrorSums | None:
    """Sums the errors of a result and of the benchmark. None for a dtype that Huawei's standard does not cover."""
    dtype = str(actual.dtype).removeprefix("torch.")
    if dtype not in _SMALL:
        return None
    size = golden.abs()
    usable = benchmark.isfinite()
    small = usable & (size < _SMALL[dtype][0])
    ordinary = usable & ~small

    def sums(values: Tensor) -> _Sums:
        error = (values.double() - golden).abs_().nan_to_num_(1e30, 1e30)
        misses = int((small & (error > _SMALL[dtype][1])).sum())
        error = error.where(ordinary, 0)
        relative = torch.where(ordinary, error / (size + 1e-7), 0)
        largest = float(relative.max()) if relative.numel() else 0.0
        return _Sums(largest, float(relative.sum()), float(error.square().sum()), misses)

    return ErrorSums(dtype, int(ordinary.sum()), sums(actual), sums(benchmark))
