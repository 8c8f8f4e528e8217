"""Mixes a token's streams, and adds a block's output to them."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import require_shape, require_tensor
from ascend_kernels._mhc_shapes import MOST_STREAMS, require_few_streams
from ascend_kernels._triton.blocks import kernel, load_tile, store_block, with_unit_stride
from ascend_kernels._triton.cores import one_program_per_core
from ascend_kernels._triton.mhc.gates import dense

# The tokens and columns in a tile.
_NARROW = 32, 16
_WIDE = 2, 512


@kernel
def _mhc_post_kernel(
    x, x_token, x_stream, h_out, h_out_token, h_res, h_post, y, tokens, n, width,
    TOKENS: tl.constexpr, STREAMS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    column_tiles = tl.cdiv(width, COLUMNS)
    y_token = n.to(tl.int64) * width
    tasks = tl.cdiv(tokens.to(tl.int64), TOKENS) * column_tiles
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        top = task // column_tiles * TOKENS
        first = task % column_tiles * COLUMNS
        rows = tl.minimum(tokens - top, TOKENS).to(tl.int32)
        span = tl.minimum(width - first, COLUMNS).to(tl.int32)
        gates = load_tile(h_post + top * n, n, rows, n, TOKENS, STREAMS)
        values = load_tile(h_out + top * h_out_token + first, h_out_token, rows, span, TOKENS, COLUMNS)
        total = gates[:, :, None] * values.to(tl.float32)[:, None, :]
        for stream in range(n.to(tl.int64)):
            gates = load_tile(h_res + (top * n + stream) * n, n * n, rows, n, TOKENS, STREAMS)
            values = load_tile(x + top * x_token + stream * x_stream + first, x_token, rows, span, TOKENS, COLUMNS)
            total += gates[:, :, None] * values.to(tl.float32)[:, None, :]
        store_block(y + top * y_token + first, y_token, width, rows, n, span, total)


def mhc_post(x: Tensor, h_res: Tensor, h_out: Tensor, h_post: Tensor) -> Tensor:
    """Mixes a token's streams, and adds a block's output to each. `h_res[t, i, j]` leads from i to j."""
    require_tensor("x", x, "T, n, D", [torch.float16, torch.bfloat16])
    require_few_streams(x)
    tokens, n, width = x.shape
    for name, tensor, shape, dtype in (
        ("h_res", h_res, [tokens, n, n], torch.float32),
        ("h_out", h_out, [tokens, width], x.dtype),
        ("h_post", h_post, [tokens, n], torch.float32),
    ):
        require_tensor(name, tensor, None, [dtype], beside=x)
        require_shape(name, tensor, shape)
    y = x.new_empty(x.shape)
    if not y.numel():
        return y
    x = with_unit_stride(x)
    h_out = with_unit_stride(h_out)
    rows, columns = _NARROW if width <= 64 else _WIDE
    with one_program_per_core(x, triton.cdiv(tokens, rows) * triton.cdiv(width, columns)) as grid:
        _mhc_post_kernel[grid](
            x, *x.stride()[:2], h_out, h_out.stride(0), *dense(h_res, h_post), y, tokens, n, width,
            TOKENS=rows, STREAMS=4 if n <= 4 else MOST_STREAMS, COLUMNS=columns,
        )  # fmt: skip
    return y
