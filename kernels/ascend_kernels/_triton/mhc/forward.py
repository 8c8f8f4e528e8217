"""One pass over a tile of tokens for their norms and gates, and one to mix their streams."""

import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import require_number
from ascend_kernels._mhc_shapes import RESULTS, allocate, forms, require_few_streams
from ascend_kernels._triton.blocks import kernel, launch_options, load_tile, product, store_tile
from ascend_kernels._triton.cores import one_program_per_core
from ascend_kernels._triton.mhc.gates import TILES, dense, is_column, load_row, weighted


@triton.jit
def _project(values, phi, first_gate, gates, whole, count, GATES: tl.constexpr):
    return product(values, tl.trans(load_tile(phi + first_gate * whole, whole, gates, count, GATES, values.shape[1])))


@triton.jit
def _logits(mix, norm, scale, bias, h_mix, first_gate, gates, all_gates, rows):
    store_tile(h_mix + first_gate, all_gates, rows, gates, mix)
    return scale * norm[:, None] * mix + load_row(bias + first_gate, gates, mix.shape[1])


@kernel
def _mhc_kernel(
    x, phi, alpha, bias, gamma, h_in, h_post, h_res, inv_rms, h_mix, h_pre, norm_eps, hc_eps, tokens, n, width,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    whole, all_gates = n.to(tl.int64) * width, n * n + 2 * n
    for top in range(tl.program_id(0).to(tl.int64) * ROWS, tokens, tl.num_programs(0) * ROWS):
        rows = tl.minimum(tokens - top, ROWS).to(tl.int32)
        squares = tl.zeros([ROWS], tl.float32)
        pre, post, res = (
            tl.zeros([ROWS, 16], tl.float32),
            tl.zeros([ROWS, 16], tl.float32),
            tl.zeros([ROWS, 64], tl.float32),
        )
        for first in range(0, whole, COLUMNS):
            count = tl.minimum(whole - first, COLUMNS).to(tl.int32)
            values = load_tile(x + top * whole + first, whole, rows, count, ROWS, COLUMNS).to(tl.float32)
            squares += tl.sum(values * values, 1)
            values = weighted(values, gamma, first, count)
            pre += _project(values, phi + first, 0, n, whole, count, 16)
            post += _project(values, phi + first, n, n, whole, count, 16)
            res += _project(values, phi + first, 2 * n, n * n, whole, count, 64)
        norm = 1 / tl.sqrt(squares / whole.to(tl.float32) + norm_eps)
        tl.store(inv_rms + top + tl.arange(0, ROWS), norm, tl.arange(0, ROWS) < rows)
        mix_at = h_mix + top * all_gates
        pre = tl.sigmoid(_logits(pre, norm, tl.load(alpha), bias, mix_at, 0, n, all_gates, rows)) + hc_eps
        post = 2 * tl.sigmoid(_logits(post, norm, tl.load(alpha + 1), bias, mix_at, n, n, all_gates, rows))
        res = _logits(res, norm, tl.load(alpha + 2), bias, mix_at, 2 * n, n * n, all_gates, rows)
        store_tile(h_pre + top * n, n, rows, n, pre)
        store_tile(h_post + top * n, n, rows, n, post)
        store_tile(h_res + top * n * n, n * n, rows, n * n, res)

        for start in range(0, width, COLUMNS):
            mixed = tl.zeros([ROWS, COLUMNS], tl.float32)
            for stream in range(n):
                streams = load_tile(x + (top * n + stream) * width + start, whole, rows, width - start, ROWS, COLUMNS)
                mixed += tl.sum(tl.where(is_column(stream, 16), pre, 0.0), 1)[:, None] * streams.to(tl.float32)
            store_tile(h_in + top * width + start, width, rows, width - start, mixed)


def mhc_pre(
    x: Tensor,
    phi: Tensor,
    alpha: Tensor,
    bias: Tensor,
    *,
    gamma: Tensor | None = None,
    norm_eps: float = 1e-6,
    hc_eps: float = 1e-6,
) -> tuple[Tensor, ...]:
    """Mixes a token's streams into a block's input. Gives h_in, h_post, h_res, inv_rms, h_mix and h_pre."""
    known = forms(x, phi=phi, alpha=alpha, bias=bias, gamma=gamma)
    require_few_streams(x)
    norm_eps = require_number("norm_eps", norm_eps)
    hc_eps = require_number("hc_eps", hc_eps)
    tokens = x.shape[:-2].numel()
    n, width = x.shape[-2:]
    numbers = (norm_eps, hc_eps, tokens, n, width)
    results = allocate(x, known, *RESULTS)
    with one_program_per_core(x, triton.cdiv(tokens, TILES["ROWS"]), "num_aicore") as grid:
        _mhc_kernel[grid](*dense(x, phi, alpha, bias, gamma), *results, *numbers, **TILES, **launch_options(x))
    return tuple(results)
