"""Finds a small error that has one sign over many elements. Rounding errors have both signs, and mostly cancel."""

import math

import torch
from torch import Tensor

from ascend_conformance._model.observation import Observation
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.rounding import size_of

# Long fp32 sums on matrix units, which truncate, lose up to about this much. Finer faults show element by element.
LEAST_GAIN_LIMIT = 2.0**-10
# The elements of a row share factors, such as a norm, so only rows count as independent.
_FEWEST_ROWS = 32
_STANDARD_ERRORS = 8
# Where terms cancel, truncation leaves a bias that is large beside the result. The tight bound knows of that.
_SHARE_OF_TIGHT = 0.25


def _errors(actual: Tensor, value: Tensor) -> Tensor:
    return (actual.double() - value).nan_to_num_(0, 0, 0)


def gain_of(actual: Tensor, value: Tensor) -> float:
    """Gives the share by which the elements are too large in size, on the whole."""
    total = float(size_of(value).sum())
    return float((_errors(actual, value) * value.sign()).sum()) / total if total else 0.0


def _by_row(values: Tensor) -> Tensor:
    return values.sum(-1).flatten() if values.ndim > 1 else values


def find_bias(expected: BoundedResult, actual: Tensor) -> Observation | None:
    """Looks for a common factor or offset. The inputs must be random, since equal rows are rounded alike."""
    sizes = _by_row(size_of(expected.value).masked_fill_(expected.is_left_alone(), 0))
    if expected.gain_limit is None or sizes.ndim == 0 or len(sizes.unique()) < _FEWEST_ROWS:
        return None
    total = float(sizes.sum())
    allowed = max(expected.gain_limit, _SHARE_OF_TIGHT * float(expected.tight.sum()) / total)
    errors = _errors(actual, expected.value)
    directions = {("large in size", "small in size"): expected.value.sign(), ("high", "low"): torch.ones(())}
    for (above, below), direction in directions.items():
        row_errors = _by_row(errors * direction)
        bias = float(row_errors.sum()) / total
        standard_error = math.sqrt(float((row_errors - bias * sizes).square().sum())) / total
        if abs(bias) > allowed + _STANDARD_ERRORS * standard_error:
            message = (
                f"the {actual.numel():,} elements of {expected.name} are too {above if bias > 0 else below} by "
                f"{abs(bias):.2%} on average, and rounding explains at most {allowed:.2%}; "
                "look for a wrong factor or a missing term"
            )
            return Observation(
                kind="wrong-value", message=message, argument=expected.name, variety=f"{expected.name} value"
            )
    return None
