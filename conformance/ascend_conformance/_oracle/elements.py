"""Compares a result with what is expected, element by element."""

import numpy as np
import torch
from torch import Tensor

from ascend_conformance._oracle.expected import BoundedResult, ExactResult
from ascend_sim.internal import POISON

_INTEGER_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def bits_of(tensor: Tensor) -> Tensor:
    """Views a tensor as integers of the same width."""
    return tensor.view(_INTEGER_OF_SIZE[tensor.element_size()])


def holds_poison(actual: Tensor) -> Tensor:
    """Flags the elements that still have the pattern with which new memory is filled."""
    pattern = POISON.to_bytes(2, "little") * 4
    size = actual.element_size()

    def matches(start: int) -> Tensor:
        return bits_of(actual) == int.from_bytes(pattern[start : start + size], "little", signed=True)

    # A single byte may be either half of the pattern.
    return matches(0) | matches(1) if size == 1 else matches(0)


def bits_differ(actual: Tensor, expected: Tensor) -> Tensor:
    """Flags the elements that differ, where any NaN equals any NaN."""
    # Poison is a NaN too, but not one that the implementation wrote.
    both_nan = actual.isnan() & expected.isnan() & ~holds_poison(actual)
    return (bits_of(actual) != bits_of(expected)) & ~both_nan


def is_wrong(expected: ExactResult | BoundedResult, actual: Tensor) -> Tensor:
    """Flags the elements that are errors."""
    if isinstance(expected, ExactResult):
        return bits_differ(actual, expected.value)
    wrong = ~(expected.error(actual) <= expected.loose)
    if expected.before is not None:
        # A NaN does not keep its bits on the way through fp64.
        kept = torch.where(expected.before.isnan(), expected.before, expected.value.to(actual.dtype))
        wrong |= expected.is_left_alone() & (bits_of(actual) != bits_of(kept))
    return wrong


def first_index(flags: Tensor, weights: Tensor | None = None) -> tuple[int, ...]:
    """Gives the index of the first flagged element, or of the one with the largest weight."""
    ranked = flags.to(torch.uint8) if weights is None else weights.where(flags, -1)
    return tuple(map(int, np.unravel_index(int(ranked.argmax()), flags.shape)))


def share_of(flags: Tensor) -> str:
    return f"{int(flags.sum()):,} of {flags.numel():,} elements"
