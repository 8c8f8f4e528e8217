"""What is expected of attention's result and LSE. docs/tolerances.md derives these bounds."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ascend_conformance._oracle.bias import LEAST_GAIN_LIMIT
from ascend_conformance._oracle.expected import (
    FP32_ROUNDOFF,
    BoundedResult,
    cap_loose_bound,
    roundoff,
    size_of,
    sum_error,
    underflow,
)
from ascend_references.blocks import Problem, against_keys, over_keys

_W = FP32_ROUNDOFF
# A sum of terms with random signs is seldom larger than this many times the root of their squares.
DEVIATIONS = 2.5


class Estimate(NamedTuple):
    """A result that is a sum of terms, with its bounds. Each field adds up over blocks of terms."""

    value: Tensor
    tight: Tensor
    loose: Tensor
    benchmark: Tensor
    term_sizes: Tensor
    term_squares: Tensor

    @classmethod
    def zeros(cls, *shape: int) -> "Estimate":
        return cls(*torch.zeros((len(cls._fields), *shape), dtype=torch.float64))

    def map(self, change: Callable[[Tensor], Tensor]) -> "Estimate":
        return Estimate(*map(change, self))

    def add(self, index: object, part: "Estimate") -> None:
        for whole, values in zip(self, part):
            whole[index] += values  # type: ignore[index]

    def expected(
        self, name: str, dtype: torch.dtype, gross_share: float = 0.5, gain_roundings: int = 2
    ) -> BoundedResult:
        """Says what is expected of the result. `dtype` is that of the inputs."""
        if name == "lse":
            return BoundedResult(
                name, self.value, torch.float32, self.tight, self.loose, True, floor=hiding_score(dtype)
            )
        random_size = self.term_squares.sqrt()
        # The loose bound takes the worst rounding of each term. Those are independent, so they cancel as the terms do.
        uncancelled = (random_size.maximum(self.value.abs()) / self.term_sizes).nan_to_num_(1).clamp_(max=1)
        loose = self.tight + (self.loose - self.tight) * uncancelled
        natural_size = torch.minimum(self.term_sizes, DEVIATIONS * random_size).maximum(self.value.abs())
        loose = cap_loose_bound(self.tight, loose, natural_size, gross_share)
        gain_limit = max(gain_roundings * roundoff(dtype), LEAST_GAIN_LIMIT)
        benchmark = self.benchmark.to(dtype)
        return BoundedResult(name, self.value, dtype, self.tight, loose, benchmark=benchmark, gain_limit=gain_limit)


def hiding_score(dtype: torch.dtype) -> float:
    """A bias at the dtype's minimum is meant to hide a key, and overflows in kernels that work in base 2."""
    return 0.99 * torch.finfo(dtype).min


class Softmax:
    def __init__(self, scores: Tensor) -> None:
        peak = scores.amax(-1, keepdim=True).nan_to_num_(neginf=0)
        log_total = (scores - peak).logsumexp(-1, keepdim=True)
        self.lse, self.logs = peak + log_total, scores - peak - log_total.nan_to_num(neginf=0)
        self.weights, self.visible = self.logs.exp(), scores > -torch.inf
        self._sizes = size_of(scores) + size_of(self.lse)

    def errors(self, tight: Tensor | float, loose: Tensor | float, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Adds to the scores' own errors those of subtracting the peak and of the exponential."""
        own = 2 * _W * (8 + 2 * self._sizes)
        return own + tight, own + loose + 2 * roundoff(dtype) * self._sizes

    def moved(self, errors: Tensor) -> tuple[Tensor, Tensor]:
        """How far each weight and the LSE can move if each score moves by its error."""
        lowered, raised = self.logs - errors, self.logs + errors
        low, high = (logs.logsumexp(-1, keepdim=True).nan_to_num_(neginf=0) for logs in (lowered, raised))
        up, down = (raised - low).clamp_(max=0).exp_() - self.weights, self.weights - (lowered - high).exp_()
        return torch.maximum(up, down).clamp_(min=0), torch.maximum(high, -low)


def product_errors(block: Problem, products: Tensor, is_quantised: bool = False) -> tuple[Tensor, Tensor]:
    """The tight and loose errors of the scaled and capped products."""
    u, tiny = roundoff(block.q.dtype), torch.finfo(block.q.dtype).tiny
    sizes = abs(block.scale) * against_keys(block.q.double().abs(), block.k.abs())
    tight = sizes * (2 * _W * (12 + block.q.shape[3] / 16) + u * is_quantised)
    subnormal = tiny * against_keys(torch.ones_like(block.q[:, :, :1], dtype=torch.float64), block.k.abs())
    # Operands are rounded one by one, so over a long head their errors mostly cancel.
    random_sizes = abs(block.scale) * against_keys(block.q.double().square(), block.k.double().square()).sqrt_()
    loose = tight + u * (2 * sizes.minimum(DEVIATIONS * random_sizes) + 2 * products.abs() + subnormal)
    if block.softcap is None:
        return tight, loose
    size, capped = products.abs(), block.capped(products.abs())
    # tanh is flatter further out, so the step towards 0 is the larger. Its own error is absolute.
    tight, loose = (capped - block.capped(size - error) + 16 * _W * block.softcap for error in (tight, loose))
    return tight, loose + 2 * u * capped + 2 * u * size * block.slope(products)


def weighted_mean(
    softmax: Softmax, errors: tuple[Tensor, Tensor], values: Tensor, dtype: torch.dtype, roundings: int, plain: Tensor
) -> tuple[Estimate, Estimate]:
    """`roundings` counts those of weights and values to `dtype`, and `plain` holds the scores as fp32 gives them."""
    u, sums, values = roundoff(dtype), sum_error(values.shape[2]), values.double()
    out, sizes = over_keys(softmax.weights, values), over_keys(softmax.weights, values.abs())
    lost = underflow(dtype) * (
        softmax.visible.any(-1, keepdim=True) + over_keys(softmax.visible.double(), values.abs())
    )
    rounding = 2 * ((u + sums) * out.abs() + (roundings * u + sums) * sizes + lost)
    lse_rounding = 2 * (u + sums + 2 * _W * size_of(softmax.lse)) * softmax.lse.isfinite()

    # However the weights move, the result stays among the values that some query here sees.
    groups = values.shape[:2]
    unseen = ~softmax.visible.reshape(*groups, -1, values.shape[2]).any(2)[..., None]
    lowest, highest = values.masked_fill(unseen, torch.inf).amin(2), values.masked_fill(unseen, -torch.inf).amax(2)
    grouped = out.view(*groups, -1, out.shape[3])
    reach = torch.maximum(highest[:, :, None] - grouped, grouped - lowest[:, :, None]).clamp_(min=0).view(out.shape)

    # Only a row whose keys are all hidden by a finite bias is in doubt. One that sees no key must be exactly 0.
    may_count_as_hidden = softmax.lse.isfinite() & (softmax.lse < hiding_score(dtype))

    bounds = []
    for error in errors:
        moves, lse_move = softmax.moved(error)
        total = moves.sum(-1, keepdim=True)
        spread = over_keys(moves, values.square()) - 2 * out * over_keys(moves, values) + total * out.square()
        shift = torch.minimum(
            (total * spread.clamp_(min=0)).sqrt_(), over_keys(moves, values.abs()) + total * out.abs()
        )
        shift = torch.minimum(shift, reach)
        shift = torch.where(may_count_as_hidden, reach.maximum(out.abs()), shift)
        # A kernel may subtract an LSE that was rounded, and not divide afterwards.
        unnormalised = lse_move.clamp(max=0.25).expm1() * (out.abs() + shift)
        bounds.append((rounding + shift * (1 + 4 * u) + unnormalised, lse_rounding + lse_move))
    (tight, lse_tight), (loose, lse_loose) = bounds
    plain_weights = plain.softmax(-1).nan_to_num_()
    plain_out = over_keys(plain_weights.to(dtype).float(), values.to(dtype))
    squares = over_keys(softmax.weights.square(), values.square())
    no_terms = torch.zeros_like(softmax.lse)
    lse = Estimate(softmax.lse, lse_tight, lse_loose, softmax.lse, no_terms, no_terms)
    return Estimate(out, tight, loose + 2 * u * sizes, plain_out, sizes, squares), lse.map(lambda x: x[..., 0])


def _estimate_block(block: Problem, is_quantised: bool) -> tuple[Estimate, Estimate]:
    products, values = block.products(), block.v
    softmax = Softmax(block.with_sinks(block.scores(products)))
    errors = product_errors(block, products, is_quantised)
    if block.sinks is not None:
        # The sink is one more key, whose value is 0 and whose score is exact.
        values = torch.nn.functional.pad(values, (0, 0, 0, 1))
        errors = torch.nn.functional.pad(errors[0], (0, 1)), torch.nn.functional.pad(errors[1], (0, 1))
    dtype = block.q.dtype
    plain = block.with_sinks(block.scores(replace(block, k=block.k.to(dtype)).products(torch.float32)))
    return weighted_mean(softmax, softmax.errors(*errors, dtype), values, dtype, 1 + is_quantised, plain)


def estimate(problem: Problem, is_quantised: bool = False) -> tuple[Estimate, Estimate]:
    """The result and the LSE, as BNSD."""
    rows = problem.q.shape[:3]
    out, lse = Estimate.zeros(*rows, problem.v.shape[3]), Estimate.zeros(*rows)
    if not problem.k.shape[2] and problem.sinks is None:
        lse.value.fill_(-torch.inf)
        return out, lse
    for index, _, block in problem.blocks():
        for whole, part in zip((out, lse), _estimate_block(block, is_quantised)):
            whole.add(index, part)
    return out, lse


def expect_requests(
    requests: Iterable[tuple[slice, Problem]], q: Tensor, value_width: int, is_quantised: bool = False
) -> list[BoundedResult]:
    out, lse = Estimate.zeros(*q.shape[:2], value_width), Estimate.zeros(*q.shape[:2])
    for rows, problem in requests:
        for whole, part in zip((out, lse), estimate(problem, is_quantised)):
            whole.add(rows, part.map(lambda x: x[0].transpose(0, 1)))
    return [out.expected("out", q.dtype), lse.expected("lse", q.dtype)]
