"""What is expected of attention's gradients. docs/tolerances.md derives these bounds."""

import torch
from torch import Tensor

from ascend_conformance._operators.attention._bounds import DEVIATIONS, Estimate, Softmax, product_errors
from ascend_conformance._oracle.expected import FP32_ROUNDOFF, roundoff, sum_error, underflow
from ascend_references.blocks import Problem, against_keys, block_gradients, over_keys, over_queries

# Past this a weight has no meaningful bound; it only keeps the arithmetic finite.
_LARGEST_EXPONENT = 80
# Eight roundings to bfloat16.
_ROUNDED_SLOPE = 2.0**-5


def _block(block: Problem, grad_out: Tensor, given: tuple[Tensor, Tensor], queries: int) -> tuple[Estimate, Estimate]:
    """The probabilities and the gradient of q·k. Their bounds include their share of the later sums' errors."""
    dtype, products, upstream = block.q.dtype, block.products(), grad_out.double()
    u, lost, softmax = roundoff(dtype), underflow(dtype), Softmax(block.scores(products))
    weights, slope, scale = softmax.weights, block.slope(products), abs(block.scale)
    sums = sum_error(max(queries, block.k.shape[2]))

    pulls, pull_sizes = against_keys(upstream, block.v), against_keys(upstream.abs(), block.v.abs())
    centred = pulls - (weights * pulls).sum(-1, keepdim=True)
    gradient = weights * centred * slope * block.scale
    # The centre comes from the given result, from one that the implementation computes again, or from the weights.
    out_size = (upstream * over_keys(weights, block.v)).abs().sum(-1, keepdim=True)
    centre_error = u * out_size + lost * upstream.abs().sum(-1, keepdim=True)
    centre_error += u * (weights * pulls.abs()).sum(-1, keepdim=True)
    centre_error += (sum_error(upstream.shape[3]) + sums) * (weights * pull_sizes).sum(-1, keepdim=True)
    tight_centred = 2 * (sum_error(upstream.shape[3]) * pull_sizes + centre_error)
    loose_centred = tight_centred + u * (
        pulls.abs() + centred.abs() + 3 * (weights * pulls.abs()).sum(-1, keepdim=True)
    )

    weight_bounds, gradient_bounds, own_errors = [], [], product_errors(block, products)
    for own, error, centred_error, rounding in zip(
        own_errors, softmax.errors(*own_errors, dtype), (tight_centred, loose_centred), (FP32_ROUNDOFF, u)
    ):
        exponent = error + softmax.moved(error)[1]
        moves = ((softmax.logs + exponent).clamp_(max=_LARGEST_EXPONENT).exp_() - weights).clamp_(min=0)
        shifts = moves * centred.abs()
        random_shift = DEVIATIONS * torch.linalg.vector_norm(shifts, dim=-1, keepdim=True)
        centred_error = centred_error + shifts.sum(-1, keepdim=True).minimum(random_shift)
        slope_error = 0.0 if block.softcap is None else 2 * own / block.softcap + 4 * rounding
        largest = (weights + moves) * (centred.abs() + centred_error) * (slope + slope_error) * scale
        relative = 2 * (2 * u + rounding + sums)
        weight_bounds.append(moves + relative * (weights + moves) + 2 * lost * softmax.visible)
        flushed = 2 * lost * (1 + scale * (1 + centred.abs())) * softmax.visible
        gradient_bounds.append((largest * (1 + relative) - gradient.abs()).clamp_(min=0) + flushed)
    plain_weights, plain_gradient = (x.to(dtype).double() for x in block_gradients(block, grad_out, *given))
    # Where dP meets the centre by chance, or the slope is 0, a rounding of those still moves the gradient.
    centre_spread = (weights * centred).square().sum(-1, keepdim=True).sqrt()
    sizes = weights * centred.hypot(centre_spread) * (slope + _ROUNDED_SLOPE) * scale
    return (
        Estimate(weights, weight_bounds[0], weight_bounds[1], plain_weights, weights, weights.square()),
        Estimate(gradient, gradient_bounds[0], gradient_bounds[1], plain_gradient, sizes, sizes.square()),
    )


def _operands(tensor: Tensor) -> tuple[Tensor, ...]:
    """Gives the factor for each field of an `Estimate`: the tensor for values, and its sizes for bounds."""
    sizes = tensor.abs()
    return tensor, sizes, sizes, tensor, sizes, tensor.double().square()


def estimate_gradients(problem: Problem, grad_out: Tensor, out: Tensor, lse: Tensor) -> list[Estimate]:
    """The true gradients, as BNSD: the rounding of the given `out` and `lse` is inside the bounds."""
    dq, dk, dv = gradients = [Estimate.zeros(*tensor.shape) for tensor in (problem.q, problem.k, problem.v)]
    queries = problem.q.shape[1] // problem.k.shape[1] * problem.q.shape[2]
    for rows, keys, block in problem.blocks() if problem.k.shape[2] else ():
        weights, products = _block(block, grad_out[rows], (out[rows], lse[rows]), queries)
        heads = [block.k.shape[1]] * len(Estimate._fields)
        dq.add(rows, Estimate(*map(over_keys, products, _operands(block.k))))
        dk.add(keys, Estimate(*map(over_queries, products, _operands(block.q), heads)))
        dv.add(keys, Estimate(*map(over_queries, weights, _operands(grad_out[rows]), heads)))
    for bound in (bound for gradient in gradients for bound in (gradient.tight, gradient.loose)):
        bound += 2 * underflow(problem.q.dtype) * problem.q.shape[1] * (bound > 0)
    return gradients
