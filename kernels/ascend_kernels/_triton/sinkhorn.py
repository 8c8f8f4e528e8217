"""Sinkhorn's normalisation, on a tile of matrices that stays on chip for all iterations."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import require_integer, require_number, require_tensor
from ascend_kernels._mhc_shapes import MOST_STREAMS
from ascend_kernels._triton.blocks import kernel, load_block, store_block
from ascend_kernels._triton.cores import one_program_per_core

_TOKENS = 64
_MOST_ITERATIONS = 100
# Below fp32's smallest normal number, a device may take eps for 0.
_SMALLEST_EPS = torch.finfo(torch.float32).tiny
_LARGEST_EPS = 2.0**120


@kernel
def _sinkhorn_kernel(logits, out, eps, iterations, tokens, n, TOKENS: tl.constexpr, STREAMS: tl.constexpr):
    """Takes [n, n, T]. With the tokens last, every sum adds whole vectors, and no row is padded on chip."""
    # Ascend's vector unit compares only floats.
    is_stream = tl.arange(0, STREAMS).to(tl.float32) < n.to(tl.float32)
    live = tl.where(is_stream, 1.0, 0.0)
    hidden = tl.where(is_stream, 0.0, float("-inf"))
    row_step = n.to(tl.int64) * tokens
    for first in range(tl.program_id(0).to(tl.int64) * TOKENS, tokens, tl.num_programs(0) * TOKENS):
        count = tl.minimum(tokens - first, TOKENS).to(tl.int32)
        scores = load_block(logits + first, row_step, tokens, n, n, count, STREAMS, STREAMS, TOKENS)
        scores += hidden[None, :, None]
        weights = tl.exp(scores - tl.max(scores, 1)[:, None, :])
        matrix = (weights / tl.sum(weights, 1)[:, None, :] + eps) * live[:, None, None] * live[None, :, None]
        matrix /= tl.sum(matrix, 0)[None, :, :] + eps
        for _ in range(1, iterations):
            matrix /= tl.sum(matrix, 1)[:, None, :] + eps
            matrix /= tl.sum(matrix, 0)[None, :, :] + eps
        store_block(out + first, row_step, tokens, n, n, count, matrix)


def sinkhorn(logits: Tensor, *, iterations: int | None = None, eps: float | None = None) -> Tensor:
    """Normalises the rows and the columns of each matrix in turn. The defaults are 20 iterations and an eps of 1e-6."""
    require_tensor("logits", logits, "T, n, n", [torch.float32])
    tokens, n, columns = logits.shape
    if columns != n or n > MOST_STREAMS:
        raise ValueError(f"logits must be [T, n, n] with n at most {MOST_STREAMS}, not {list(logits.shape)}")
    iterations = 20 if iterations is None else require_integer("iterations", iterations, 1)
    if iterations > _MOST_ITERATIONS:
        raise ValueError(f"iterations must be at most {_MOST_ITERATIONS}, not {iterations}")
    eps = 1e-6 if eps is None else require_number("eps", eps)
    if not _SMALLEST_EPS <= eps <= _LARGEST_EPS:
        raise ValueError(f"eps must lie between {_SMALLEST_EPS:.2g} and {_LARGEST_EPS:.2g}, not {eps}")
    tokens_last = logits.detach().permute(1, 2, 0).contiguous()
    out = tokens_last.new_empty(tokens_last.shape)
    if out.numel():
        with one_program_per_core(logits, triton.cdiv(tokens, _TOKENS)) as grid:
            _sinkhorn_kernel[grid](tokens_last, out, eps, iterations, tokens, n, TOKENS=_TOKENS, STREAMS=MOST_STREAMS)
    return out.permute(2, 0, 1).contiguous()
