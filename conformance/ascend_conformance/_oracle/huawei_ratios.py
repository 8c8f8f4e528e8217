"""Huawei's dual-benchmark ratios: MARE, MERE and RMSE, as multiples of those of plain operators."""

import math
from typing import Literal, NamedTuple

import torch
from msgspec import Struct
from torch import Tensor

from ascend_conformance._model.dtypes import SMALL_VALUES, name_of_dtype
from ascend_reports import Precision

_Grade = Literal["L2", "L1", "L0", "none"]
_NOT_FINITE = 1e30
# The standard adds this to the denominator of a relative error.
_RELATIVE_EPSILON = 1e-7


class _Ratios(NamedTuple):
    mare: float  # of the largest relative errors
    mere: float  # of the mean relative errors
    rmse: float
    small_values: float  # of the numbers of errors among small values


_LIMITS: dict[_Grade, _Ratios] = {
    "L2": _Ratios(2, 1.2, 1.2, 2),
    "L1": _Ratios(5, 1.5, 1.5, 2),
    "L0": _Ratios(10, 2, 2, 2),
}


class _Sums(Struct, array_like=True):
    """The errors of one way to compute a result."""

    largest_relative: float
    relative: float
    squares: float
    small_misses: int

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(
            largest_relative=max(self.largest_relative, other.largest_relative),
            relative=self.relative + other.relative,
            squares=self.squares + other.squares,
            small_misses=self.small_misses + other.small_misses,
        )

    def metrics(self, count: int) -> tuple[float, float, float]:
        """Gives MARE, MERE and RMSE over this many elements."""
        return self.largest_relative, self.relative / count, math.sqrt(self.squares / count)


def _best_grade(ratios: _Ratios) -> _Grade:
    for grade, limits in _LIMITS.items():
        if all(ratio <= limit for ratio, limit in zip(ratios, limits)):
            return grade
    return "none"


class ErrorSums(Struct):
    """The errors of a result and of the benchmark, in a form that adds up over cases."""

    dtype: str
    count: int
    actual: _Sums
    benchmark: _Sums

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        return ErrorSums(
            dtype=self.dtype,
            count=self.count + other.count,
            actual=self.actual + other.actual,
            benchmark=self.benchmark + other.benchmark,
        )

    def graded(self, result: str, inputs: str) -> Precision:
        """Gives the ratios and their grade. `inputs` is the dtype of the inputs."""
        floor = SMALL_VALUES[self.dtype].threshold
        pairs = zip(self.actual.metrics(self.count), self.benchmark.metrics(self.count))
        mare, mere, rmse = (ours / max(theirs, floor) for ours, theirs in pairs)
        small_values = self.actual.small_misses / max(self.benchmark.small_misses, 1)
        ratios = _Ratios(mare, mere, rmse, small_values)
        return Precision(result=result, dtype=inputs, grade=_best_grade(ratios), **ratios._asdict())


def measure_errors(actual: Tensor, benchmark: Tensor, golden: Tensor) -> ErrorSums | None:
    """Sums the errors of a result and of the benchmark. None for a dtype that Huawei's standard does not cover."""
    dtype = name_of_dtype(actual.dtype)
    if dtype not in SMALL_VALUES:
        return None
    small_values = SMALL_VALUES[dtype]
    size = golden.abs()
    is_usable = benchmark.isfinite()
    is_small = is_usable & (size < small_values.threshold)
    is_ordinary = is_usable & ~is_small

    def sums(values: Tensor) -> _Sums:
        error = (values.double() - golden).abs_().nan_to_num_(_NOT_FINITE, _NOT_FINITE)
        small_misses = int((is_small & (error > small_values.allowed_error)).sum())
        error = error.where(is_ordinary, 0)
        relative = torch.where(is_ordinary, error / (size + _RELATIVE_EPSILON), 0)
        largest = float(relative.max()) if relative.numel() else 0.0
        return _Sums(largest, float(relative.sum()), float(error.square().sum()), small_misses)

    return ErrorSums(dtype, int(is_ordinary.sum()), sums(actual), sums(benchmark))
