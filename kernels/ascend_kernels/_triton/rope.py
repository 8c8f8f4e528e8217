"""Rotary position embedding, on tiles of tokens and heads."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import FLOATS, INDICES, require_between, require_integer, require_shape, require_tensor
from ascend_kernels._triton.blocks import kernel, load_block, load_tile, store_block, with_unit_stride
from ascend_kernels._triton.cores import one_program_per_core

_STYLES = "half", "interleaved", "interleaved_to_half"
_PAIRS = 32
# The tokens and heads in a tile, for keys, which have few heads, and for queries.
_FEW_HEADS = 16, 2
_MANY_HEADS = 2, 16


@kernel
def _rope_kernel(
    x, x_token, x_head, cos, sin, out, tokens, heads, width, start, pairs,
    READS_NEIGHBOURS: tl.constexpr, WRITES_NEIGHBOURS: tl.constexpr,
    TOKENS: tl.constexpr, HEADS: tl.constexpr, PAIRS: tl.constexpr,
):  # fmt: skip
    out_token = heads.to(tl.int64) * width
    head_tiles = tl.cdiv(heads, HEADS)
    tasks = tl.cdiv(tokens.to(tl.int64), TOKENS) * head_tiles
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        top = task // head_tiles * TOKENS
        head = task % head_tiles * HEADS
        rows = tl.minimum(tokens - top, TOKENS).to(tl.int32)
        count = (heads - head).to(tl.int32)
        source = x + top * x_token + head * x_head
        target = out + top * out_token + head * width

        for first in range(0, start, 2 * PAIRS):
            kept = load_block(source + first, x_token, x_head, rows, count, start - first, TOKENS, HEADS, 2 * PAIRS)
            store_block(target + first, out_token, width, rows, count, start - first, kept)
        for first in range(start + 2 * pairs, width, 2 * PAIRS):
            kept = load_block(source + first, x_token, x_head, rows, count, width - first, TOKENS, HEADS, 2 * PAIRS)
            store_block(target + first, out_token, width, rows, count, width - first, kept)

        for pair in range(0, pairs, PAIRS):
            left = pairs - pair
            cosines = load_tile(cos + top * pairs + pair, pairs, rows, left, TOKENS, PAIRS)[:, None, :]
            sines = load_tile(sin + top * pairs + pair, pairs, rows, left, TOKENS, PAIRS)[:, None, :]
            if READS_NEIGHBOURS:
                at = source + start + 2 * pair
                both = load_block(at, x_token, x_head, rows, count, 2 * left, TOKENS, HEADS, 2 * PAIRS)
                real, imaginary = tl.split(tl.reshape(both.to(tl.float32), [TOKENS * HEADS, PAIRS, 2]))
                real = tl.reshape(real, [TOKENS, HEADS, PAIRS])
                imaginary = tl.reshape(imaginary, [TOKENS, HEADS, PAIRS])
            else:
                at = source + start + pair
                real = load_block(at, x_token, x_head, rows, count, left, TOKENS, HEADS, PAIRS).to(tl.float32)
                imaginary = load_block(at + pairs, x_token, x_head, rows, count, left, TOKENS, HEADS, PAIRS)
                imaginary = imaginary.to(tl.float32)
            new_real = real * cosines - imaginary * sines
            new_imaginary = imaginary * cosines + real * sines
            if WRITES_NEIGHBOURS:
                joined = tl.interleave(new_real, new_imaginary)
                store_block(target + start + 2 * pair, out_token, width, rows, count, 2 * left, joined)
            else:
                store_block(target + start + pair, out_token, width, rows, count, left, new_real)
                store_block(target + start + pairs + pair, out_token, width, rows, count, left, new_imaginary)


def _check(x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor, start: int) -> None:
    require_tensor("x", x, "T, H, D", FLOATS)
    require_tensor("cos", cos, "P, R/2", dict.fromkeys([x.dtype, torch.float32]), beside=x)
    require_tensor("sin", sin, "P, R/2", [cos.dtype], beside=x)
    require_tensor("positions", positions, "T", INDICES, beside=x)
    require_shape("sin", sin, cos.shape)
    require_shape("positions", positions, [len(x)])
    end = start + 2 * cos.shape[1]
    if not start < end <= x.shape[2]:
        raise ValueError(f"start and cos name the columns from {start} to {end}, but x has {x.shape[2]}")
    require_between("positions", positions, 0, len(cos) - 1)


def rope(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor,
    *,
    style: str = "half",
    start: int | None = None,
    inverse: bool = False,
) -> Tensor:
    """Rotates pairs of columns by the row of `cos` and `sin` at each token's position, and copies the others."""
    if style not in _STYLES:
        raise ValueError(f"style must be one of {', '.join(_STYLES)}, not {style!r}")
    if not isinstance(inverse, bool):
        raise TypeError(f"inverse must be True or False, not {inverse!r}")
    start = 0 if start is None else require_integer("start", start, 0)
    _check(x, cos, sin, positions, start)
    out = x.new_empty(x.shape)
    if not out.numel():
        return out
    # The rows are gathered first, since Ascend moves only rows at a fixed stride in bulk.
    cosines, sines = (table.detach()[positions].float().contiguous() for table in (cos, sin))
    if inverse:
        sines = -sines
    x = with_unit_stride(x)
    tokens, heads = _FEW_HEADS if x.shape[1] <= 4 else _MANY_HEADS
    with one_program_per_core(x, triton.cdiv(len(x), tokens) * triton.cdiv(x.shape[1], heads)) as grid:
        _rope_kernel[grid](
            x, *x.stride()[:2], cosines, sines, out, *x.shape, start, cos.shape[1],
            READS_NEIGHBOURS=style != "half", WRITES_NEIGHBOURS=style == "interleaved",
            TOKENS=tokens, HEADS=heads, PAIRS=_PAIRS,
        )  # fmt: skip
    return out
