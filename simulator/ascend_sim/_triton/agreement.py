"""Decides whether the results of two trials differ by more than rounding."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ascend_sim._triton.ir.attributes import ASCEND_HF32
from ascend_sim._triton.ir.nodes import Module, Operation

Numbers = NDArray[np.float64]


class Tolerance(NamedTuple):
    """How far another order of summing may move an element. The two shares are added."""

    of_the_element: float
    of_the_largest: float  # for an element in which large terms cancel


FP32 = Tolerance(of_the_element=4e-3, of_the_largest=2e-4)
FP16 = Tolerance(of_the_element=2e-2, of_the_largest=1e-2)
COARSE = Tolerance(of_the_element=0, of_the_largest=5e-2)

# A value from here up on which both trials agree is taken for a fill, such as -1e4 or -1e9 in masked lanes.
_SMALLEST_FILL = 9000
# The error of a sum in fp32, as a share of the root of the sum of its squared terms.
_SUM_ERROR = 32 * float(np.finfo(np.float32).eps)
_ROUNDING_WORDS = ("fptosi", "fptoui", "floor", "ceil", "round", "rint")


def _tolerance_of(operation: Operation) -> Tolerance:
    # To round to whole numbers, as quantising does, turns the least difference into a whole step.
    name = str(operation.attributes.get("symbol", operation.name))
    if name != "tt.print" and any(word in name for word in _ROUNDING_WORDS):
        return COARSE
    elements = {variable.type.element for variable in [*operation.operands, *operation.results]}
    if "bf16" in elements or any(element.startswith("f8") for element in elements):
        return COARSE
    is_hf32 = operation.attributes.get("inputPrecision") == ASCEND_HF32
    return FP16 if "f16" in elements or is_hf32 else FP32


def loosest(tolerances: Iterable[Tolerance]) -> Tolerance:
    return max(tolerances, key=lambda tolerance: tolerance.of_the_largest, default=FP32)


def tolerance_for(module: Module) -> Tolerance:
    """Returns the tolerance of the coarsest float type that a kernel loads, computes in or stores."""
    return loosest(map(_tolerance_of, module.walk()))


def typical_size(numbers: Numbers) -> float:
    """Returns the median magnitude of the finite numbers that are not 0."""
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    return float(np.median(sizes)) if sizes.size else 0.0


def cancellation_error(terms: Numbers, sums: int) -> float:
    """Estimates the error that is left if the terms are added up into this many sums, and cancel."""
    return _SUM_ERROR * typical_size(terms) * math.sqrt(max(terms.size / sums, 1))


def agree(mine: Numbers, theirs: Numbers, tolerance: Tolerance, least_allowed: float = 0.0) -> bool:
    """Says whether two results differ by no more than another order of summing could explain."""
    sizes = np.where(np.isfinite(mine), np.abs(mine), 0)
    is_fill = (mine == theirs) & (sizes >= _SMALLEST_FILL)
    largest = sizes[~is_fill].max(initial=0)
    allowed = tolerance.of_the_element * sizes + tolerance.of_the_largest * largest + least_allowed
    is_same = (mine == theirs) | (np.isnan(mine) & np.isnan(theirs))
    with np.errstate(invalid="ignore"):
        return bool(np.all(is_same | (np.abs(mine - theirs) <= allowed)))
