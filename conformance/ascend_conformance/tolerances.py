"""How close an implementation's results must be to the reference's. Give one as an operator's `tolerance`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ascend_conformance._oracle.expected import BoundedResult, ExactResult, Expected

__all__ = ["Absolute", "BoundedResult", "Custom", "Derived", "Exact", "ExactResult", "Tolerance"]


@dataclass(frozen=True)
class Derived:
    """Derives a bound for each element from the reference's own steps. This is the default.

    With `fp32_inside`, the operator is defined in fp32. A kernel that rounds the operands of a matrix product to half
    precision then gets a warning, and one that rounds other steps gets an error.
    """

    fp32_inside: bool = False


@dataclass(frozen=True)
class Exact:
    """Requires the reference's bits, except that any NaN equals any NaN."""


@dataclass(frozen=True)
class Absolute:
    """Allows the errors that `bound` gives. It is called like the reference, on fp64 tensors.

    It returns one number or tensor for each result, and then one for each input that is changed in place.
    """

    bound: Callable[..., Any]


@dataclass(frozen=True)
class Custom:
    """Leaves everything to `expect`, as for a bound that was derived by hand.

    It is called like the reference, and returns a `BoundedResult` or an `ExactResult` for each result. An input that is
    changed in place needs one too, under the input's name.

    If the operator works in place, `expect` is given copies of the inputs. With `on_copies=False` it gets the inputs
    themselves, and must not change them.
    """

    expect: Callable[..., Sequence[Expected]]
    on_copies: bool = True


Tolerance = Derived | Exact | Absolute | Custom
