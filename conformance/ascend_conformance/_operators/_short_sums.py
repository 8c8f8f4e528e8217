"""The bounds of a result in which each element is a sum of a few products."""

import math

import torch
from torch import Tensor

from ascend_conformance._model.axes import Choice
from ascend_conformance._oracle.bias import LEAST_GAIN_LIMIT
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.rounding import FP32_ROUNDOFF, roundoff, size_of, underflow


def values_of_x(meaning: str, *recipes: str | tuple[str, ...]) -> Choice:
    """Makes the axis of x's values. Numbers that fp16 cannot hold show a kernel that passes other dtypes through it."""
    return Choice(
        "values.x",
        meaning,
        ["normal", *recipes, "past_fp16"],
        {"normal": 16, "past_fp16": 2},
        is_valid=lambda recipe, axes: recipe != "past_fp16" or axes["dtype"] != "float16",
    )


def largest_size(*tensors: Tensor) -> float:
    """Gives the largest finite size among the elements."""
    return max((float(size_of(tensor).max()) for tensor in tensors if tensor.numel()), default=0.0)


def expect_short_sum(
    name: str, value: Tensor, dtype: torch.dtype, *, sizes: Tensor, terms: int, largest_factor: float
) -> BoundedResult:
    """Expects `value`, in which each element adds up so many `terms`. `sizes` has the sums of their sizes.

    The tight bound allows fp32 arithmetic and one rounding. The loose one lets factors, products and partial sums be
    rounded to `dtype`. An element whose terms are all 0 must be exact.
    """
    unit = roundoff(dtype)
    tight = 2 * (unit * size_of(value) + FP32_ROUNDOFF * (2 + terms) * sizes + underflow(dtype))
    # A factor that underflows when it is rounded loses that much times the other factor.
    loose = tight + unit * (3 + 2 * math.sqrt(terms)) * sizes + terms * underflow(dtype) * (1 + largest_factor)
    is_exact = sizes == 0
    tight.masked_fill_(is_exact, 0)
    loose.masked_fill_(is_exact, 0)
    return BoundedResult(name, value, dtype, tight, loose, gain_limit=max(1.5 * unit, LEAST_GAIN_LIMIT))
