"""What the forward and backward kernels share.

A tile of queries is either tokens of one head or, if that takes fewer tiles, heads of one token that share their keys.
Either way its rows lie at a fixed stride.
"""

import triton
import triton.language as tl

from ascend_kernels._triton.blocks import load_tile


def count_tiles(tokens: int, group: int, rows: int) -> int:
    """Counts the tiles for the queries of one KV head, in whichever direction takes fewer."""
    return int(min(group * triton.cdiv(tokens, rows), tokens * triton.cdiv(group, rows)))


def padded_width(width: int) -> int:
    """Gives the width of a tile: a power of two from 64 to 512."""
    return int(min(max(triton.next_power_of_2(width), 64), 512))


def padded_widths(width: int, value_width: int) -> tuple[int, int]:
    """Gives the widths of the tiles of q and of v.

    Each pair is compiled on its own, so there are few: equal ones, and one for the 192 and 128 of MLA's prefill.
    """
    wider = padded_width(max(width, value_width))
    return wider, 128 if wider == 256 and value_width <= 128 else wider


@triton.jit
def span_of(cumulative, batch, total):
    """A request's first token and its number of tokens. Without cumulative lengths, each has them all."""
    first = 0
    count = total
    if cumulative is not None:
        first = tl.load(cumulative + batch)
        count = tl.load(cumulative + batch + 1) - first
    return first, count


@triton.jit
def tiles_in(tokens, group, ROWS: tl.constexpr):
    return tl.minimum(group * tl.cdiv(tokens, ROWS), tokens * tl.cdiv(group, ROWS))


@triton.jit
def locate(tile, tokens, group, ROWS: tl.constexpr):
    """The first row's token and head, the number of rows, and 1 if rows step through tokens, else 0."""
    by_token = group * tl.cdiv(tokens, ROWS) <= tokens * tl.cdiv(group, ROWS)
    inner = tl.where(by_token, tokens, group)
    per_outer = tl.maximum(tl.cdiv(inner, ROWS), 1)
    outer = tile // per_outer
    first = tile % per_outer * ROWS
    token = tl.where(by_token, first, outer).to(tl.int32)
    head = tl.where(by_token, outer, first).to(tl.int32)
    return token, head, tl.minimum(inner - first, ROWS).to(tl.int32), by_token.to(tl.int32)


@triton.jit
def rows_at(batch, head, token, by_token, batch_stride, head_stride, token_stride):
    """The offset of a tile's first row, and the step to the next."""
    start = batch.to(tl.int64) * batch_stride + head.to(tl.int64) * head_stride + token.to(tl.int64) * token_stride
    return start, tl.where(by_token == 1, token_stride, head_stride).to(tl.int64)


@triton.jit
def capped(scores, softcap):
    if softcap > 0:
        scores = softcap - 2 * softcap / (tl.exp(2 * scores / softcap) + 1)
    return scores


@triton.jit
def hide(scores, lowest, highest, by_token, count):
    """The first row sees the columns from `lowest` to `highest`. Ascend's vector unit compares only floats."""
    columns = tl.arange(0, scores.shape[1]).to(tl.float32)[None, :]
    distance = columns - (tl.arange(0, scores.shape[0]) * by_token).to(tl.float32)[:, None]
    visible = (distance >= lowest.to(tl.float32)) & (distance <= highest.to(tl.float32))
    return tl.where(visible & (columns < count.to(tl.float32)), scores, -float("inf"))


@triton.jit
def with_mask_and_bias(
    scores, batch, head, token, by_token, rows, first_key, keys,
    mask, mask_batch, mask_head, mask_token, bias, bias_batch, bias_head, bias_token,
):  # fmt: skip
    if bias is not None:
        at, step = rows_at(batch, head, token, by_token, bias_batch, bias_head, bias_token)
        scores += load_tile(bias + at + first_key, step, rows, keys, scores.shape[0], scores.shape[1]).to(tl.float32)
    if mask is not None:
        at, step = rows_at(batch, head, token, by_token, mask_batch, mask_head, mask_token)
        hidden = load_tile(mask + at + first_key, step, rows, keys, scores.shape[0], scores.shape[1])
        scores = tl.where(hidden.to(tl.float16) != 0, -float("inf"), scores)
    return scores


@triton.jit
def finite_or_zero(peak):
    """Until a row has a finite score, subtracting its peak would give NaN."""
    return tl.where(peak == -float("inf"), 0.0, peak)
