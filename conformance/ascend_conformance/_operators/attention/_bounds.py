"""The error bounds of attention's result and LSE, which docs/tolerances.md derives.

As there, `u` is the unit roundoff of the input dtype, `w` is that of fp32, and `sigma` is the relative error of a sum.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ascend_conformance._operators.attention._estimate import DEVIATIONS, Estimate, hiding_score
from ascend_conformance._operators.attention._stacks import Request, stacks
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.rounding import FP32_ROUNDOFF, roundoff, size_of, sum_error, underflow
from ascend_references.internal import Problem, against_keys, over_keys


class Errors(NamedTuple):
    """The most by which each element may be wrong, under each of the two bounds."""

    tight: Tensor
    loose: Tensor


class Softmax:
    """The exact softmax of fp64 scores, and how far errors in the scores can move it."""

    def __init__(self, scores: Tensor) -> None:
        peak = scores.amax(-1, keepdim=True).nan_to_num_(neginf=0)
        log_total = (scores - peak).logsumexp(-1, keepdim=True)
        self.lse = peak + log_total
        self.log_weights = scores - peak - log_total.nan_to_num(neginf=0)
        self.weights = self.log_weights.exp()
        self.visible = scores > -torch.inf
        self._sizes = size_of(scores) + size_of(self.lse)

    def score_errors(self, tight: Tensor | float, loose: Tensor | float, dtype: torch.dtype) -> Errors:
        """Gives e: the products' errors, plus those of the bias, of subtracting the peak and of the exponential."""
        added = 2 * FP32_ROUNDOFF * (8 + 2 * self._sizes)
        return Errors(added + tight, added + loose + 2 * roundoff(dtype) * self._sizes)

    def moves(self, score_errors: Tensor) -> tuple[Tensor, Tensor]:
        """Gives m and λ: how far each weight and the LSE can move, if each score moves by its error."""
        lowered = self.log_weights - score_errors
        raised = self.log_weights + score_errors
        log_least_total = lowered.logsumexp(-1, keepdim=True).nan_to_num_(neginf=0)
        log_most_total = raised.logsumexp(-1, keepdim=True).nan_to_num_(neginf=0)
        up = (raised - log_least_total).clamp_(max=0).exp_() - self.weights
        down = self.weights - (lowered - log_most_total).exp_()
        return torch.maximum(up, down).clamp_(min=0), torch.maximum(log_most_total, -log_least_total)


def sum_errors(terms: Sequence[int]) -> Tensor:
    """Gives sigma for each request of a batch, from its number of terms, as [B, 1, 1, 1]."""
    return torch.tensor([sum_error(count) for count in terms], dtype=torch.float64).view(-1, 1, 1, 1)


def dot_error(width: int) -> float:
    """Gives the error of one product of q and k in fp32, relative to the sum of its terms' sizes."""
    return 2 * FP32_ROUNDOFF * (12 + width / 16)


def product_errors(block: Problem, products: Tensor, is_quantised: bool = False) -> Errors:
    """Gives the errors of the scaled and capped products of q and k."""
    u = roundoff(block.q.dtype)
    w = FP32_ROUNDOFF
    q = block.q.double()
    term_sizes = abs(block.scale) * against_keys(q.abs(), block.k.abs())
    relative_error = dot_error(q.shape[3])
    if is_quantised:
        relative_error += u
    tight = term_sizes * relative_error

    # A scaled q may be subnormal in the input dtype.
    subnormal = torch.finfo(block.q.dtype).tiny * against_keys(torch.ones_like(q[:, :, :1]), block.k.abs())
    # Operands are rounded one by one, so over a long head their errors mostly cancel.
    random_sizes = abs(block.scale) * against_keys(q.square(), block.k.double().square()).sqrt_()
    sizes = products.abs()
    loose = tight + u * (2 * term_sizes.minimum(DEVIATIONS * random_sizes) + 2 * sizes + subnormal)
    if block.softcap is None:
        return Errors(tight, loose)

    # tanh is flatter further out, so the step towards 0 is the larger. Its own error is absolute.
    capped = block.capped(sizes)
    tanh_error = 16 * w * block.softcap
    tight = capped - block.capped(sizes - tight) + tanh_error
    loose = capped - block.capped(sizes - loose) + tanh_error
    return Errors(tight, loose + 2 * u * capped + 2 * u * sizes * block.slope(products))


def _farthest_value(out: Tensor, values: Tensor, visible: Tensor) -> Tensor:
    """Gives the distance from each element of the result to the farthest value that any query of its group sees."""
    batch, kv_heads, keys, width = values.shape
    unseen = ~visible.reshape(batch, kv_heads, -1, keys).any(2)[..., None]
    lowest = values.masked_fill(unseen, torch.inf).amin(2, keepdim=True)
    highest = values.masked_fill(unseen, -torch.inf).amax(2, keepdim=True)
    grouped = out.view(batch, kv_heads, -1, width)
    return torch.maximum(highest - grouped, grouped - lowest).clamp_(min=0).view(out.shape)


def _shift(out: Tensor, values: Tensor, weight_moves: Tensor) -> Tensor:
    """Bounds Σm·|v - out|, the most that moving the weights moves the result, by the lesser of two estimates."""
    total = weight_moves.sum(-1, keepdim=True)
    # Σm·(v - out)², multiplied out so that it is made of matrix products.
    squares = over_keys(weight_moves, values.square()) - 2 * out * over_keys(weight_moves, values)
    squares += total * out.square()
    by_squares = (total * squares.clamp_(min=0)).sqrt_()
    by_sizes = over_keys(weight_moves, values.abs()) + total * out.abs()
    return torch.minimum(by_squares, by_sizes)


def weighted_mean(
    softmax: Softmax,
    score_errors: Errors,
    values: Tensor,
    dtype: torch.dtype,
    roundings: int,
    fp32_scores: Tensor,
    sigma: Tensor | None = None,
) -> tuple[Estimate, Estimate]:
    """Estimates the mean of `values` under the softmax's weights, and the LSE.

    `roundings` is r, the number of times that weights and values are rounded to `dtype`. `fp32_scores` are the scores
    as plain fp32 operators give them. `sigma` is needed only if some of the values are padding.
    """
    u = roundoff(dtype)
    w = FP32_ROUNDOFF
    if sigma is None:
        sigma = sum_errors([values.shape[2]])
    values = values.double()
    out = over_keys(softmax.weights, values)
    term_sizes = over_keys(softmax.weights, values.abs())
    term_squares = over_keys(softmax.weights.square(), values.square())

    sees_a_key = softmax.visible.any(-1, keepdim=True)
    underflows = underflow(dtype) * (sees_a_key + over_keys(softmax.visible.double(), values.abs()))
    out_rounding = 2 * ((u + sigma) * out.abs() + (roundings * u + sigma) * term_sizes + underflows)
    lse_rounding = 2 * (u + sigma + 2 * w * size_of(softmax.lse)) * softmax.lse.isfinite()
    # However the weights move, the result stays among the values that are seen.
    farthest = _farthest_value(out, values, softmax.visible)
    # Only a row whose keys are all hidden by a finite bias is in doubt. One that sees no key must be exactly 0.
    may_count_as_hidden = softmax.lse.isfinite() & (softmax.lse < hiding_score(dtype))

    def bounds_for(errors: Tensor) -> tuple[Tensor, Tensor]:
        weight_moves, lse_move = softmax.moves(errors)
        shift = torch.minimum(_shift(out, values, weight_moves), farthest)
        shift = torch.where(may_count_as_hidden, farthest.maximum(out.abs()), shift)
        # A kernel may subtract an LSE that was rounded, and not divide afterwards.
        unnormalised = lse_move.clamp(max=0.25).expm1() * (out.abs() + shift)
        return out_rounding + shift * (1 + 4 * u) + unnormalised, lse_rounding + lse_move

    out_tight, lse_tight = bounds_for(score_errors.tight)
    out_loose, lse_loose = bounds_for(score_errors.loose)
    # Partial results may be kept in the input dtype.
    out_loose += 2 * u * term_sizes

    fp32_weights = fp32_scores.softmax(-1).nan_to_num_()
    baseline = over_keys(fp32_weights.to(dtype).float(), values.to(dtype))
    no_terms = torch.zeros_like(softmax.lse)
    lse = Estimate(softmax.lse, lse_tight, lse_loose, softmax.lse, no_terms, no_terms)
    return Estimate(out, out_tight, out_loose, baseline, term_sizes, term_squares), lse.map(lambda x: x[..., 0])


def _estimate_block(block: Problem, is_quantised: bool, sigma: Tensor) -> tuple[Estimate, Estimate]:
    dtype = block.q.dtype
    products = block.products()
    softmax = Softmax(block.with_sinks(block.scores(products)))
    tight, loose = product_errors(block, products, is_quantised)
    values = block.v
    if block.sinks is not None:
        # The sink is one more key, whose value is 0 and whose score is exact.
        values = torch.nn.functional.pad(values, (0, 0, 0, 1))
        tight = torch.nn.functional.pad(tight, (0, 1))
        loose = torch.nn.functional.pad(loose, (0, 1))
    fp32_products = replace(block, k=block.k.to(dtype)).products(torch.float32)
    fp32_scores = block.with_sinks(block.scores(fp32_products))
    # The weights are rounded, and so are values that come from an int8 cache.
    roundings = 2 if is_quantised else 1
    score_errors = softmax.score_errors(tight, loose, dtype)
    return weighted_mean(softmax, score_errors, values, dtype, roundings, fp32_scores, sigma)


def estimate(problem: Problem, is_quantised: bool = False, key_counts: Sequence[int] = ()) -> tuple[Estimate, Estimate]:
    """Estimates the result, as BNSD, and the LSE. `key_counts` gives each request's keys, if some are padding."""
    out = Estimate.zeros(*problem.q.shape[:3], problem.v.shape[3])
    lse = Estimate.zeros(*problem.q.shape[:3])
    if problem.k.shape[2] == 0 and problem.sinks is None:
        lse.value.fill_(-torch.inf)
        return out, lse
    sink_count = int(problem.sinks is not None)
    sigma = sum_errors([keys + sink_count for keys in key_counts or [problem.k.shape[2]] * len(problem.q)])
    for rows, _, block in problem.blocks():
        block_out, block_lse = _estimate_block(block, is_quantised, sigma[rows[0]])
        out.add(rows, block_out)
        lse.add(rows, block_lse)
    return out, lse


def expect_requests(
    requests: Iterable[tuple[slice, Problem]], q: Tensor, value_width: int, is_quantised: bool = False
) -> list[BoundedResult]:
    """Says what is expected of requests that are packed end to end. Each comes with its rows of `q`."""
    out = Estimate.zeros(*q.shape[:2], value_width)
    lse = Estimate.zeros(*q.shape[:2])
    for stack in stacks([Request(problem, rows.start) for rows, problem in requests]):
        parts = estimate(stack.problem, is_quantised, [keys for _, keys in stack.lengths])
        for whole, part in zip((out, lse), parts):
            whole.add(stack.queries.tokens, part.map(stack.queries.real_rows))
    return [out.expected("out", q.dtype), lse.expected_lse(q.dtype)]
