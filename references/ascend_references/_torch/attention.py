"""Attention over padded batches, and its gradients."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ascend_references._torch.layouts import from_bnsd, qkv_to_bnsd, to_bnsd
from ascend_references._torch.problem import (
    Problem,
    ScoreOptions,
    Window,
    against_keys,
    make_problem,
    over_keys,
    over_queries,
)
from ascend_references._torch.softmax import lse_dtype, softmax_lse

if TYPE_CHECKING:
    from typing_extensions import Unpack


def dense_problem(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    layout: str = "BNSD",
    heads: int | None = None,
    **options: "Unpack[ScoreOptions]",
) -> Problem:
    """Gives the problem of `attention`'s arguments, in any layout."""
    return make_problem(*qkv_to_bnsd(q, k, v, layout, heads), **options)


def solve(problem: Problem) -> tuple[Tensor, Tensor]:
    """Computes the result and the LSE, in fp64."""
    out = problem.q.new_zeros((*problem.q.shape[:3], problem.v.shape[3]), dtype=torch.float64)
    lse = out.new_zeros(out.shape[:3])
    for rows, _, block in problem.blocks():
        weights, block_lse = softmax_lse(block.with_sinks(block.scores(block.products())))
        # A sink has a weight, but no value.
        out[rows] = over_keys(weights[..., : block.k.shape[2]], block.v)
        lse[rows] = block_lse[..., 0]
    return out, lse


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    mask: Tensor | None = None,
    bias: Tensor | None = None,
    layout: str = "BNSD",
    heads: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Attention over padded batches, and the natural log-sum-exp of its scores. In `mask`, True hides."""
    options = ScoreOptions(
        scale=scale, causal=causal, align=align, window=window, softcap=softcap, mask=mask, bias=bias
    )
    options["sinks"] = sinks
    out, lse = solve(dense_problem(q, k, v, layout=layout, heads=heads, **options))
    return from_bnsd(out, layout).to(q.dtype).contiguous(), lse.to(lse_dtype(q))


def block_gradients(block: Problem, grad_out: Tensor, out: Tensor, lse: Tensor) -> tuple[Tensor, Tensor]:
    """Computes the weights and the gradient of q·k, in the dtype of `lse`."""
    products = block.products(lse.dtype)
    grad_out = grad_out.to(lse.dtype)
    finite_lse = lse.masked_fill(lse == -torch.inf, 0)
    weights = (block.scores(products) - finite_lse[..., None]).exp()
    centred = against_keys(grad_out, block.v) - (grad_out * out).sum(-1, keepdim=True)
    return weights, weights * centred * block.slope(products) * block.scale


def solve_backward(problem: Problem, grad_out: Tensor, out: Tensor, lse: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Computes the gradients of q, k and v, in fp64."""
    dq, dk, dv = (x.new_zeros(x.shape, dtype=torch.float64) for x in (problem.q, problem.k, problem.v))
    for rows, keys, block in problem.blocks():
        weights, grad_products = block_gradients(block, grad_out[rows], out[rows], lse[rows].double())
        dq[rows] = over_keys(grad_products, block.k)
        dk[keys] += over_queries(grad_products, block.q, block.k.shape[1])
        dv[keys] += over_queries(weights, grad_out[rows], block.k.shape[1])
    return dq, dk, dv


def attention_backward(
    grad_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
    softcap: float | None = None,
    mask: Tensor | None = None,
    bias: Tensor | None = None,
    layout: str = "BNSD",
    heads: int | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `attention` for q, k and v, from its two results and the gradient of the first."""
    options = ScoreOptions(
        scale=scale, causal=causal, align=align, window=window, softcap=softcap, mask=mask, bias=bias
    )
    problem = dense_problem(q, k, v, layout=layout, heads=heads, **options)
    shape = (*problem.q.shape[:3], problem.v.shape[3])
    grad_out = to_bnsd("grad_out", grad_out, layout, problem.q.shape[1])
    out = to_bnsd("out", out, layout, problem.q.shape[1])
    for name, tensor, wanted in (("grad_out", grad_out, shape), ("out", out, shape), ("lse", lse, shape[:3])):
        if tensor.shape != wanted:
            raise ValueError(f"{name} has sizes {list(tensor.shape)}, but q and v call for {list(wanted)}")
    gradients = solve_backward(problem, grad_out, out, lse)
    dq, dk, dv = (from_bnsd(gradient, layout).to(q.dtype).contiguous() for gradient in gradients)
    return dq, dk, dv
