"""What an operator expects of each result."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ascend_conformance._oracle.rounding import root_mean_square, size_of

# Inputs are drawn around this size, so it also is that of a typical mistake in a result that should be all zeros.
_INPUT_SIZE = 1.0
# A bound below this rejects ordinary mistakes, however small the right result is.
_NARROW_BOUND = _INPUT_SIZE / 64
# What is left in fp64 of terms that cancel.
_NOISE = 1e-9


@dataclass(frozen=True)
class ExactResult:
    """Equal bit for bit, except that any NaN equals any NaN."""

    name: str
    value: Tensor
    optional: bool = False  # the implementation may return None for it
    before: Tensor | None = None  # for the input of this name, which is changed in place: what it held at first
    rows: Tensor | None = None  # for such an input that is too large to copy: the only rows that `value` has
    ignored: Tensor | None = None  # flags the elements that may hold anything

    @property
    def dtype(self) -> torch.dtype:
        return self.value.dtype


@dataclass(frozen=True)
class BoundedResult:
    """Near an fp64 value: past `tight` is a warning and past `loose` an error. An infinity must be met exactly."""

    name: str
    value: Tensor
    dtype: torch.dtype
    tight: Tensor
    loose: Tensor
    optional: bool = False  # the implementation may return None for it
    # From plain operators in the same precision, for Huawei's ratios. An LSE has none: its error is not relative.
    benchmark: Tensor | None = None
    floor: float = -math.inf  # where the value is below this, -inf is as good
    # The most by which rounding can scale all the elements together. Without it, no bias is looked for.
    gain_limit: float | None = None
    # For the input of this name, which is changed in place: what it held at first. A bound of 0 keeps those bits.
    before: Tensor | None = None
    rewritten_zeros: Tensor | None = None  # flags the zeros in `before` that the reference writes; their sign is free
    rows: Tensor | None = None  # for such an input that is too large to copy: the only rows that `value` has
    ignored: Tensor | None = None  # flags the elements that may hold anything; give them a value and bounds of 0

    def is_left_alone(self) -> Tensor:
        """Flags the elements of an input that the reference does not change."""
        if self.before is None:
            return torch.zeros_like(self.value, dtype=torch.bool)
        is_same = (self.value == self.before.double()) | (self.value.isnan() & self.before.isnan())
        is_unchanged = (self.loose == 0) & is_same
        return is_unchanged if self.rewritten_zeros is None else is_unchanged & ~self.rewritten_zeros

    def error(self, actual: Tensor) -> Tensor:
        """Gives the distance of each element from its value."""
        actual = actual.double()
        is_met = (actual == self.value) | (actual.isneginf() & (self.value < self.floor))
        if self.before is not None:
            is_met |= actual.isnan() & self.is_left_alone() & self.before.isnan()
        if self.dtype == torch.float16:
            # A true result can pass this dtype's largest number, and is then rightly rounded to an infinity.
            largest = torch.finfo(self.dtype).max
            is_met |= actual.isinf() & (self.value * actual.sign() + self.tight >= largest)
        return (actual - self.value).abs().masked_fill(is_met, 0)

    def is_unjudged(self) -> Tensor:
        """Flags the elements whose bound is too wide to reject anything: wider than they and a typical element are."""
        sizes = size_of(self.value)
        typical = root_mean_square(sizes)
        if typical < _NOISE:
            typical = _INPUT_SIZE
        return self.loose > sizes.clamp(min=max(typical, _NARROW_BOUND))


@dataclass(frozen=True)
class CheckedResult:
    """Any result will do that has some properties. `value` is one answer, and gives the shape and dtype."""

    name: str
    value: Tensor
    # Is given all the returned results, once for all of them. Gives the variety of fault, and what to say of it.
    problem: Callable[[Sequence[Tensor]], tuple[str, str] | None]
    is_trivial: bool  # an answer that takes no work would pass
    scores: Callable[[Tensor], dict[str, float]] = lambda answer: {}
    optional: bool = False
    before: Tensor | None = None
    within: ExactResult | BoundedResult | None = None  # what a tolerance asks of it besides
    is_ignored: bool = False  # the check accepts nonsense in it, so without a tolerance it is not judged
    same_as: str | None = None  # the input that it is, which stands for it if it is not returned
    # Says what fp32 arithmetic could not explain in an answer, if anything. That is a warning.
    imprecision: Callable[[Tensor], str | None] = lambda answer: None

    @property
    def dtype(self) -> torch.dtype:
        return self.value.dtype


Expected = ExactResult | BoundedResult | CheckedResult


def compared_rows(expected: Expected, argument: Tensor) -> Tensor:
    """Gives the part of an input that is compared, after it was changed in place."""
    if isinstance(expected, CheckedResult) or expected.rows is None:
        return argument
    return argument[expected.rows]


def true_index(expected: ExactResult | BoundedResult, index: tuple[int, ...]) -> tuple[int, ...]:
    """Turns an index into `expected.value` into one into the whole tensor."""
    return index if expected.rows is None else (int(expected.rows[index[0]]), *index[1:])
