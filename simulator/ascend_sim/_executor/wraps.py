"""Follows 32-bit integers that wrapped until they are used as an address, a mask or a counter of random numbers.

Hashes wrap on purpose, masked-off lanes wrap harmlessly and two wraps can cancel, so a wrap alone is no fault.
Each program keeps, by variable name, how far a value is from what exact arithmetic gives.
"""

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_sim._executor.values import Array
from ascend_sim._findings import Location


class Cause(enum.Enum):
    ARITHMETIC = enum.auto()
    HASH = enum.auto()  # a product with a large odd constant, which is meant to wrap
    CUT = enum.auto()  # a conversion from 64 bits


class Wrap(NamedTuple):
    shortfall: Array
    location: Location | None
    cause: Cause


class Exact(NamedTuple):
    """An operation redone in int64. Only one that `may_wrap` needs redoing while its operands are exact."""

    compute: Callable[..., Any]
    may_wrap: bool = False
    cause: Cause = Cause.ARITHMETIC
    compares: bool = False


Wraps = dict[str, Wrap]


def flow(exact: Exact, result: str, operands: Sequence[str], location: Location | None) -> Callable[..., None]:
    def step(wraps: Wraps, actual: Any, *values: Any) -> None:
        inherited = [wraps.get(name) for name in operands]
        wraps.pop(result, None)
        if not any(inherited):
            if not exact.may_wrap or (type(actual) is int and exact.compute(*values) == actual):
                return
        wrapped = [wrap for wrap in inherited if wrap]
        is_hash = exact.cause is Cause.HASH or any(wrap.cause is Cause.HASH for wrap in wrapped)
        if is_hash and exact.compares:
            return
        widened = [
            np.asarray(value, np.int64) + (wrap.shortfall if wrap else 0) for value, wrap in zip(values, inherited)
        ]
        shortfall = np.asarray(exact.compute(*widened) - np.asarray(actual, np.int64))
        if shortfall.any():
            first = wrapped[0] if wrapped else Wrap(shortfall, location, exact.cause)
            wraps[result] = Wrap(shortfall, first.location, Cause.HASH if is_hash else first.cause)

    return step
