"""Follows 32-bit integers that wrapped until they are used as an address, a mask or a counter of random numbers.

Hashes wrap on purpose, masked-off lanes wrap harmlessly and two wraps can cancel, so a wrap alone is no fault.
Each program keeps, by variable name, how far a value is from what exact arithmetic gives.
"""

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_sim._session.findings import Location
from ascend_sim._triton.executor.values import Array


class Cause(enum.Enum):
    """Why a value has wrapped."""

    ARITHMETIC = enum.auto()
    HASH = enum.auto()  # a product with a large odd constant, which is meant to wrap
    CUT = enum.auto()  # a conversion from 64 bits


class Overflow(NamedTuple):
    """How far a value is from the exact one, and where it first wrapped."""

    delta: Array  # the exact value minus the one that the kernel has
    location: Location | None
    cause: Cause


class ExactForm(NamedTuple):
    """An operation redone in int64. Only one that `may_wrap` needs redoing while its operands are exact."""

    compute: Callable[..., Any]
    may_wrap: bool = False
    cause: Cause = Cause.ARITHMETIC
    compares: bool = False


Overflows = dict[str, Overflow]


def flow(exact: ExactForm, result: str, operands: Sequence[str], location: Location | None) -> Callable[..., None]:
    """Returns the step that the generated code runs after an operation, to find the overflow of its result."""

    def step(overflows: Overflows, actual: Any, *values: Any) -> None:
        inherited = [overflows.get(name) for name in operands]
        overflows.pop(result, None)
        if not any(inherited):
            if not exact.may_wrap or (type(actual) is int and exact.compute(*values) == actual):
                return
        wrapped = [overflow for overflow in inherited if overflow]
        is_hash = exact.cause is Cause.HASH or any(overflow.cause is Cause.HASH for overflow in wrapped)
        if is_hash and exact.compares:
            return
        widened = [
            np.asarray(value, np.int64) + (overflow.delta if overflow else 0)
            for value, overflow in zip(values, inherited)
        ]
        delta = np.asarray(exact.compute(*widened) - np.asarray(actual, np.int64))
        if delta.any():
            first = wrapped[0] if wrapped else Overflow(delta, location, exact.cause)
            overflows[result] = Overflow(delta, first.location, Cause.HASH if is_hash else first.cause)

    return step
