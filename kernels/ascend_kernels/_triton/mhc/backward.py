"""mHC's gradients. Each sum over tokens is made by one program, in order, so that the results repeat bit for bit."""

import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import require_number
from ascend_kernels._mhc_shapes import GRADIENTS, allocate, forms, require_few_streams
from ascend_kernels._triton.blocks import kernel, launch_options, load_tile, product, store_tile
from ascend_kernels._triton.cores import one_program_per_core
from ascend_kernels._triton.mhc.gates import TILES, dense, is_column, weighted

_GATES = 128


@kernel
def _logit_gradient_kernel(
    x, grad_h_in, grad_h_post, grad_h_res, h_pre, h_post, grad_z, hc_eps, tokens, n, width,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    gates = n * n + 2 * n
    for top in range(tl.program_id(0).to(tl.int64) * ROWS, tokens, tl.num_programs(0) * ROWS):
        rows = tl.minimum(tokens - top, ROWS).to(tl.int32)
        pulls = tl.zeros([ROWS, 16], tl.float32)
        for first in range(0, width, COLUMNS):
            upstream = load_tile(grad_h_in + top * width + first, width, rows, width - first, ROWS, COLUMNS)
            for stream in range(n):
                at = x + (top * n + stream) * width + first
                values = load_tile(at, n.to(tl.int64) * width, rows, width - first, ROWS, COLUMNS).to(tl.float32)
                pulls += tl.where(is_column(stream, 16), tl.sum(values * upstream.to(tl.float32), 1)[:, None], 0.0)
        pre = load_tile(h_pre + top * n, n, rows, n, ROWS, 16) - hc_eps
        store_tile(grad_z + top * gates, gates, rows, n, pulls * pre * (1 - pre))
        post = load_tile(h_post + top * n, n, rows, n, ROWS, 16)
        grad_post = load_tile(grad_h_post + top * n, n, rows, n, ROWS, 16)
        store_tile(grad_z + top * gates + n, gates, rows, n, grad_post * post * (1 - post / 2))
        grad_res = load_tile(grad_h_res + top * n * n, n * n, rows, n * n, ROWS, 64)
        store_tile(grad_z + top * gates + 2 * n, gates, rows, n * n, grad_res)


@triton.jit
def _segments(n, GATES: tl.constexpr):
    """Which gates are pre, and which are pre or post."""
    gate = tl.arange(0, GATES).to(tl.float32)
    return gate < n.to(tl.float32), gate < 2 * n.to(tl.float32)


@triton.jit
def _per_token(start, step, rows, ROWS: tl.constexpr):
    return tl.load(start + tl.arange(0, ROWS) * step, tl.arange(0, ROWS) < rows, other=0)[:, None]


@kernel
def _column_gradient_kernel(
    x, phi, alpha, gamma, grad_h_in, grad_x_post, grad_z, inv_rms, h_mix, h_pre, grad_x, grad_phi, grad_gamma,
    tokens, n, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr, GATES: tl.constexpr,
):  # fmt: skip
    whole, gates = n.to(tl.int64) * width, n * n + 2 * n
    is_pre, is_gate = _segments(n, GATES)
    scales = tl.where(is_pre, tl.load(alpha), tl.where(is_gate, tl.load(alpha + 1), tl.load(alpha + 2)))[None, :]
    for task in range(tl.program_id(0).to(tl.int64), n.to(tl.int64) * tl.cdiv(width, COLUMNS), tl.num_programs(0)):
        stream, first = task % n, task // n * COLUMNS
        column, count = stream * width + first, tl.minimum(width - first, COLUMNS).to(tl.int32)
        weights = load_tile(phi + column, whole, gates, count, GATES, COLUMNS)
        phi_sums, gamma_sums = tl.zeros([GATES, COLUMNS], tl.float32), tl.zeros([COLUMNS], tl.float32)
        for top in range(0, tokens.to(tl.int64), ROWS):
            rows, at = tl.minimum(tokens - top, ROWS).to(tl.int32), top * whole + column
            norm = _per_token(inv_rms + top, 1, rows, ROWS)
            grad_mix = load_tile(grad_z + top * gates, gates, rows, gates, ROWS, GATES) * scales * norm
            mix = load_tile(h_mix + top * gates, gates, rows, gates, ROWS, GATES)
            values = load_tile(x + at, whole, rows, count, ROWS, COLUMNS).to(tl.float32)
            upstream = load_tile(grad_h_in + top * width + first, width, rows, count, ROWS, COLUMNS).to(tl.float32)
            pulled = product(grad_mix, weights)
            phi_sums += product(tl.trans(grad_mix), weighted(values, gamma, column, count))
            gamma_sums += tl.sum(values * pulled, 0)
            result = (
                weighted(pulled, gamma, column, count) + _per_token(h_pre + top * n + stream, n, rows, ROWS) * upstream
            )
            result -= tl.sum(grad_mix * mix, 1)[:, None] * norm * norm / whole.to(tl.float32) * values
            if grad_x_post is not None:
                result += load_tile(grad_x_post + at, whole, rows, count, ROWS, COLUMNS).to(tl.float32)
            store_tile(grad_x + at, whole, rows, count, result)
        store_tile(grad_phi + column, whole, gates, count, phi_sums)
        tl.store(grad_gamma + column + tl.arange(0, COLUMNS), gamma_sums, tl.arange(0, COLUMNS) < count)


@kernel
def _gate_gradient_kernel(
    grad_z, inv_rms, h_mix, grad_alpha, grad_bias, tokens, n, ROWS: tl.constexpr, GATES: tl.constexpr
):
    gates = n * n + 2 * n
    bias_sums, alpha_sums = tl.zeros([GATES], tl.float32), tl.zeros([GATES], tl.float32)
    for top in range(0, tokens.to(tl.int64), ROWS):
        rows = tl.minimum(tokens - top, ROWS).to(tl.int32)
        logits = load_tile(grad_z + top * gates, gates, rows, gates, ROWS, GATES)
        mix = load_tile(h_mix + top * gates, gates, rows, gates, ROWS, GATES)
        bias_sums += tl.sum(logits, 0)
        alpha_sums += tl.sum(logits * _per_token(inv_rms + top, 1, rows, ROWS) * mix, 0)
    is_pre, is_gate = _segments(n, GATES)
    tl.store(grad_bias + tl.arange(0, GATES), bias_sums, tl.arange(0, GATES) < gates)
    tl.store(grad_alpha, tl.sum(tl.where(is_pre, alpha_sums, 0.0), 0))
    tl.store(grad_alpha + 1, tl.sum(tl.where(is_pre, 0.0, tl.where(is_gate, alpha_sums, 0.0)), 0))
    tl.store(grad_alpha + 2, tl.sum(tl.where(is_gate, 0.0, alpha_sums), 0))


def mhc_pre_backward(
    x: Tensor,
    phi: Tensor,
    alpha: Tensor,
    grad_h_in: Tensor,
    grad_h_post: Tensor,
    grad_h_res: Tensor,
    inv_rms: Tensor,
    h_mix: Tensor,
    h_pre: Tensor,
    h_post: Tensor,
    *,
    gamma: Tensor | None = None,
    hc_eps: float = 1e-6,
    grad_x_post: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """The gradients of `mhc_pre` for x, phi, alpha, bias and gamma. The saved tensors are used as they are given."""
    upstream = {
        "grad_h_in": grad_h_in,
        "grad_h_post": grad_h_post,
        "grad_h_res": grad_h_res,
        "grad_x_post": grad_x_post,
    }
    known = forms(
        x, phi=phi, alpha=alpha, gamma=gamma, inv_rms=inv_rms, h_mix=h_mix, h_pre=h_pre, h_post=h_post, **upstream
    )
    require_few_streams(x)
    hc_eps = require_number("hc_eps", hc_eps)
    options = launch_options(x)
    tokens = x.shape[:-2].numel()
    n, width = x.shape[-2:]
    sizes = (tokens, n, width)
    # grad_z, the gradient of the gates' logits, has the shape of h_mix.
    grad_z, grad_x, grad_phi, grad_alpha, grad_bias, grad_gamma = allocate(x, known, "grad_h_mix", *GRADIENTS)
    x, grad_h_in, inv_rms, h_mix, h_pre = (tensor.contiguous() for tensor in (x, grad_h_in, inv_rms, h_mix, h_pre))
    with one_program_per_core(x, triton.cdiv(tokens, TILES["ROWS"])) as grid:
        given = dense(x, grad_h_in, grad_h_post, grad_h_res, h_pre, h_post)
        _logit_gradient_kernel[grid](*given, grad_z, hc_eps, *sizes, **TILES, **options)
    with one_program_per_core(x, n * triton.cdiv(width, TILES["COLUMNS"]), "num_aicore") as grid:
        given = dense(x, phi, alpha, gamma, grad_h_in, grad_x_post, grad_z, inv_rms, h_mix, h_pre)
        _column_gradient_kernel[grid](*given, grad_x, grad_phi, grad_gamma, *sizes, **TILES, GATES=_GATES, **options)
        _gate_gradient_kernel[(1,)](grad_z, inv_rms, h_mix, grad_alpha, grad_bias, tokens, n, ROWS=32, GATES=_GATES)
    return grad_x, grad_phi, grad_alpha, grad_bias, grad_gamma
