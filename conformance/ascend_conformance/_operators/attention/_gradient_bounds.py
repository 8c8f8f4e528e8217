"""The error bounds of attention's gradients, which docs/tolerances.md derives.

As there, `dp` is grad_out·v, the `centre` is its mean under the weights, and `ds` is the gradient of q·k. `u` is the
unit roundoff of the input dtype, `t` is the error of an underflow, and `sigma` is the relative error of a sum.
"""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ascend_conformance._operators.attention._bounds import Errors, Softmax, product_errors, sum_errors
from ascend_conformance._operators.attention._estimate import DEVIATIONS, Estimate
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.rounding import FP32_ROUNDOFF, roundoff, sum_error, underflow
from ascend_references.internal import Problem, against_keys, block_gradients, over_keys, over_queries

# Past this a weight has no meaningful bound; it only keeps the arithmetic finite.
_LARGEST_EXPONENT = 80
# Eight roundings to bfloat16.
_ROUNDED_SLOPE = 2.0**-5
# More than forward has, since weights are not normalised again: a rounded score moves all of a row's the same way.
_GROSS_SHARE = 0.75
# For the same reason, a rounded scale moves the weights of all rows by several of its roundings.
_GAIN_ROUNDINGS = 8


def _row_sum(tensor: Tensor) -> Tensor:
    return tensor.sum(-1, keepdim=True)


def _centred_dp(block: Problem, weights: Tensor, grad_out: Tensor, sigma: Tensor) -> tuple[Tensor, Errors]:
    """Gives dp less its centre, and the errors that this has even if the weights are exact."""
    u = roundoff(block.q.dtype)
    t = underflow(block.q.dtype)
    head_sigma = sum_error(grad_out.shape[3])
    dp = against_keys(grad_out, block.v)
    dp_term_sizes = against_keys(grad_out.abs(), block.v.abs())
    mean_dp_size = _row_sum(weights * dp.abs())
    centred = dp - _row_sum(weights * dp)

    # The centre comes from the given result, from one that the implementation computes again, or from the weights.
    out_term_sizes = _row_sum((grad_out * over_keys(weights, block.v)).abs())
    centre_error = u * out_term_sizes + t * _row_sum(grad_out.abs())
    centre_error += u * mean_dp_size
    centre_error += (head_sigma + sigma) * _row_sum(weights * dp_term_sizes)
    tight = 2 * (head_sigma * dp_term_sizes + centre_error)
    loose = tight + u * (dp.abs() + centred.abs() + 3 * mean_dp_size)
    return centred, Errors(tight, loose)


def _estimate_block(
    block: Problem, grad_out: Tensor, out: Tensor, lse: Tensor, sigma: Tensor
) -> tuple[Estimate, Estimate]:
    """Estimates the weights and ds. Their bounds include their share of the errors of the later sums."""
    dtype = block.q.dtype
    u = roundoff(dtype)
    t = underflow(dtype)
    scale = abs(block.scale)
    products = block.products()
    slope = block.slope(products)
    softmax = Softmax(block.scores(products))
    weights = softmax.weights
    centred, centred_errors = _centred_dp(block, weights, grad_out.double(), sigma)
    ds = weights * centred * slope * block.scale

    def bounds_for(
        product_error: Tensor, score_error: Tensor, centred_error: Tensor, rounding: float
    ) -> tuple[Tensor, Tensor]:
        # The weights are not normalised again, so each can move by its score's error and by the LSE's.
        _, lse_move = softmax.moves(score_error)
        raised = softmax.log_weights + (score_error + lse_move)
        moves = (raised.clamp_(max=_LARGEST_EXPONENT).exp_() - weights).clamp_(min=0)
        # Moved weights move the centre.
        shifts = moves * centred.abs()
        random_shift = DEVIATIONS * torch.linalg.vector_norm(shifts, dim=-1, keepdim=True)
        centred_error = centred_error + _row_sum(shifts).minimum(random_shift)
        slope_error = 0.0 if block.softcap is None else 2 * product_error / block.softcap + 4 * rounding
        largest_ds = (weights + moves) * (centred.abs() + centred_error) * (slope + slope_error) * scale

        relative = 2 * (2 * u + rounding + sigma)
        weight_bound = moves + relative * (weights + moves) + 2 * t * softmax.visible
        underflows = 2 * t * (1 + scale * (1 + centred.abs())) * softmax.visible
        ds_bound = (largest_ds * (1 + relative) - ds.abs()).clamp_(min=0) + underflows
        return weight_bound, ds_bound

    errors = product_errors(block, products)
    score_errors = softmax.score_errors(errors.tight, errors.loose, dtype)
    weights_tight, ds_tight = bounds_for(errors.tight, score_errors.tight, centred_errors.tight, FP32_ROUNDOFF)
    weights_loose, ds_loose = bounds_for(errors.loose, score_errors.loose, centred_errors.loose, u)

    fp32_weights, fp32_ds = block_gradients(block, grad_out, out, lse)
    # Where dp meets the centre by chance, or the slope is 0, a rounding of those still moves the gradient.
    centre_spread = _row_sum((weights * centred).square()).sqrt()
    ds_sizes = weights * centred.hypot(centre_spread) * (slope + _ROUNDED_SLOPE) * scale
    return (
        Estimate(weights, weights_tight, weights_loose, fp32_weights.to(dtype).double(), weights, weights.square()),
        Estimate(ds, ds_tight, ds_loose, fp32_ds.to(dtype).double(), ds_sizes, ds_sizes.square()),
    )


def _product(multiply: Callable[[Tensor, Tensor], Tensor], left: Estimate, exact: Tensor) -> Estimate:
    """Estimates a matrix product whose second operand has no error."""
    sizes = exact.abs()
    return Estimate(
        value=multiply(left.value, exact),
        tight=multiply(left.tight, sizes),
        loose=multiply(left.loose, sizes),
        baseline=multiply(left.baseline, exact),
        term_sizes=multiply(left.term_sizes, sizes),
        term_squares=multiply(left.term_squares, exact.double().square()),
    )


def estimate_gradients(
    problem: Problem, grad_out: Tensor, out: Tensor, lse: Tensor, lengths: Sequence[tuple[int, int]] = ()
) -> list[Estimate]:
    """Estimates the true dq, dk and dv, as BNSD. The rounding of the given `out` and `lse` is inside the bounds.

    `lengths` gives each request's numbers of queries and of keys, if some are padding.
    """
    batch, heads, queries, _ = problem.q.shape
    _, kv_heads, key_count, _ = problem.k.shape
    gradients = [Estimate.zeros(*tensor.shape) for tensor in (problem.q, problem.k, problem.v)]
    if key_count == 0:
        return gradients
    dq, dk, dv = gradients
    # dq is a sum over keys. dk and dv are sums over the queries of all the heads that share a KV head.
    lengths = lengths or [(queries, key_count)] * batch
    sigma = sum_errors([max(heads // kv_heads * own_queries, own_keys) for own_queries, own_keys in lengths])
    for rows, keys, block in problem.blocks():
        weights, ds = _estimate_block(block, grad_out[rows], out[rows], lse[rows], sigma[rows[0]])
        over_group = functools.partial(over_queries, kv_heads=block.k.shape[1])
        dq.add(rows, _product(over_keys, ds, block.k))
        dk.add(keys, _product(over_group, ds, block.q))
        dv.add(keys, _product(over_group, weights, grad_out[rows]))
    # Each head's part of a result may underflow. An element that no term reaches stays exactly 0.
    underflows = 2 * underflow(problem.q.dtype) * heads
    for gradient in gradients:
        for bound in (gradient.tight, gradient.loose):
            bound += underflows * (bound > 0)
    return gradients


def expected_gradient(name: str, gradient: Estimate, dtype: torch.dtype) -> BoundedResult:
    """Says what is expected of dq, dk or dv."""
    return gradient.expected(name, dtype, _GROSS_SHARE, _GAIN_ROUNDINGS)
