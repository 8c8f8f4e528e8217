"""A result of attention with its error bounds, in a form that adds up block by block."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ascend_conformance._oracle.bias import LEAST_GAIN_LIMIT
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.rounding import cap_loose_bound, roundoff

# A sum of terms with random signs is seldom larger than this many times the root of their squares.
DEVIATIONS = 2.5


def hiding_score(dtype: torch.dtype) -> float:
    """Gives the score below which a key may count as hidden.

    A bias at the dtype's minimum is meant to hide a key, and overflows in kernels that work in base 2.
    """
    return 0.99 * torch.finfo(dtype).min


class Estimate(NamedTuple):
    """A result that is a sum of terms, with its bounds. Each field adds up over blocks of terms."""

    value: Tensor
    tight: Tensor
    loose: Tensor
    baseline: Tensor  # what plain fp32 operators give, for Huawei's ratios
    term_sizes: Tensor  # the sum of the terms' absolute values
    term_squares: Tensor  # the sum of their squares

    @classmethod
    def zeros(cls, *shape: int) -> "Estimate":
        return cls(*torch.zeros((len(cls._fields), *shape), dtype=torch.float64))

    def map(self, change: Callable[[Tensor], Tensor]) -> "Estimate":
        """Applies a change of shape to every field."""
        return Estimate(*map(change, self))

    def add(self, index: Tensor | tuple[slice, ...], part: "Estimate") -> None:
        """Adds a block's terms in place, at `index`."""
        for whole, values in zip(self, part):
            whole[index] += values

    def expected(
        self, name: str, dtype: torch.dtype, gross_share: float = 0.5, gain_roundings: int = 2
    ) -> BoundedResult:
        """Says what is expected of a result that has the inputs' `dtype`.

        An error of more than `gross_share` of an element's natural size is never allowed. All elements together may be
        scaled by at most `gain_roundings` roundings.
        """
        random_size = self.term_squares.sqrt()
        # The loose bound takes the worst rounding of each term. Those are independent, so they cancel as the terms do.
        uncancelled = (random_size.maximum(self.value.abs()) / self.term_sizes).nan_to_num_(1).clamp_(max=1)
        loose = self.tight + (self.loose - self.tight) * uncancelled
        natural_size = torch.minimum(self.term_sizes, DEVIATIONS * random_size).maximum(self.value.abs())
        loose = cap_loose_bound(self.tight, loose, natural_size, gross_share)
        gain_limit = max(gain_roundings * roundoff(dtype), LEAST_GAIN_LIMIT)
        baseline = self.baseline.to(dtype)
        return BoundedResult(name, self.value, dtype, self.tight, loose, benchmark=baseline, gain_limit=gain_limit)

    def expected_lse(self, dtype: torch.dtype) -> BoundedResult:
        """Says what is expected of an LSE. It is in fp32, whatever the inputs' `dtype` is."""
        floor = hiding_score(dtype)
        return BoundedResult("lse", self.value, torch.float32, self.tight, self.loose, optional=True, floor=floor)
