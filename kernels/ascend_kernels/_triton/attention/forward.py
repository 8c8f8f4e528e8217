"""Online softmax over tiles of keys, for padded, packed and paged requests alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._triton.attention.arguments import MAX_TOKENS, Scoring, sink_logits, strided
from ascend_kernels._triton.attention.merge import merge_into
from ascend_kernels._triton.attention.tiles import (
    capped,
    count_tiles,
    finite_or_zero,
    hide,
    locate,
    padded_width,
    padded_widths,
    rows_at,
    span_of,
    tiles_in,
    with_mask_and_bias,
)
from ascend_kernels._triton.blocks import kernel, launch_options, load_tile, product, store_tile
from ascend_kernels._triton.cores import one_program_per_core

WIDEST = 576, 512
# Fixed, so that a request's result does not depend on the rest of its batch.
KEYS_IN_A_PART = 1024
# Rows and keys in a tile, by padded head size.
_TILES = {64: (64, 64), 128: (32, 64), 256: (16, 32), 512: (16, 16)}


class Requests(NamedTuple):
    """Where each request's queries and keys are, in the order of the kernel's parameters."""

    cu_seqlens_q: Tensor | None = None
    cu_seqlens_k: Tensor | None = None
    kv_lengths: Tensor | None = None
    kv_start: Tensor | None = None
    block_table: Tensor | None = None
    table_stride: int = 0
    page_size: int = MAX_TOKENS
    k_scale: Tensor | None = None
    v_scale: Tensor | None = None


@triton.jit
def _load_keys(start, step, count, width, scales, at, like, KEYS: tl.constexpr, COLUMNS: tl.constexpr):
    tile = load_tile(start, step, count, width, KEYS, COLUMNS)
    if scales is not None:
        columns = tl.arange(0, COLUMNS)
        tile = (tile.to(tl.float32) * tl.load(scales + at + columns, columns < width, other=0)[None, :]).to(like.dtype)
    return tile


@triton.jit
def _step_of(position, page_size, KEYS: tl.constexpr):
    """A tile of keys never crosses the end of a page."""
    return position // page_size * tl.cdiv(page_size, KEYS) + position % page_size // KEYS


@kernel
def _forward_kernel(
    q, q_batch, q_head, q_token, k, k_batch, k_head, k_token, v, v_batch, v_head, v_token,
    q_tail, q_tail_batch, q_tail_head, q_tail_token, k_tail, k_tail_batch, k_tail_head, k_tail_token, tail_width,
    out, out_part, out_batch, out_head, out_token, lse, lse_part, lse_batch, lse_head, lse_token,
    mask, mask_batch, mask_head, mask_token, bias, bias_batch, bias_head, bias_token, sinks,
    cu_seqlens_q, cu_seqlens_k, kv_lengths, kv_start, block_table, table_stride, page_size, k_scale, v_scale,
    scale, softcap, left, right, bottom_right,
    tasks, kv_heads, group, most_tiles, parts, part_keys, all_queries, all_keys, width, value_width,
    ROWS: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr, TAIL: tl.constexpr, VALUE_WIDTH: tl.constexpr,
    VALUE_IS_KEY: tl.constexpr,
):  # fmt: skip
    lanes = tl.arange(0, ROWS)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        part = (task % parts).to(tl.int32)
        tile = task // parts % most_tiles
        kv_head = task // parts // most_tiles % kv_heads
        batch = task // parts // most_tiles // kv_heads
        first_query, queries = span_of(cu_seqlens_q, batch, all_queries)
        first_key, keys = span_of(cu_seqlens_k, batch, all_keys)
        if kv_lengths is not None:
            keys = tl.load(kv_lengths + batch)
        if tile < tiles_in(queries.to(tl.int64), group, ROWS):
            token, head, rows, by_token = locate(tile, queries.to(tl.int64), group, ROWS)
            head += (kv_head * group).to(tl.int32)
            diagonal = token + bottom_right * (keys - queries)
            low = tl.maximum(diagonal - left, part * part_keys)
            high = tl.minimum(tl.minimum(diagonal + (rows - 1) * by_token + right + 1, keys), (part + 1) * part_keys)
            if kv_start is not None:
                low = tl.maximum(low, tl.minimum(tl.load(kv_start + batch), keys))

            at, step = rows_at(batch, head, first_query + token, by_token, q_batch, q_head, q_token)
            query = load_tile(q + at, step, rows, width, ROWS, WIDTH)
            if TAIL:
                at, step = rows_at(batch, head, first_query + token, by_token, q_tail_batch, q_tail_head, q_tail_token)
                query_tail = load_tile(q_tail + at, step, rows, tail_width, ROWS, TAIL)
            peak = tl.load(sinks + head + lanes * (1 - by_token), lanes < rows, other=0)
            peak += tl.where(part == 0, 0.0, -float("inf"))
            total = tl.where(peak == -float("inf"), 0.0, 1.0)
            sums = tl.zeros([ROWS, VALUE_WIDTH], tl.float32)
            end = tl.where(low < high, _step_of(high - 1, page_size, KEYS) + 1, 0)
            for index in range(_step_of(low, page_size, KEYS), end):
                page = index // tl.cdiv(page_size, KEYS)
                slot = index % tl.cdiv(page_size, KEYS) * KEYS
                position = tl.maximum(page * page_size + slot, low)
                count = tl.minimum(page * page_size + tl.minimum(slot + KEYS, page_size), high) - position
                slot = first_key + position - page * page_size
                store = batch
                if block_table is not None:
                    store = tl.load(block_table + batch * table_stride + page).to(tl.int64)

                key_at = k + store * k_batch + kv_head * k_head + slot.to(tl.int64) * k_token
                key = _load_keys(key_at, k_token, count, width, k_scale, kv_head * width, query, KEYS, WIDTH)
                scores = product(query, tl.trans(key))
                if TAIL:
                    tail_at = k_tail + store * k_tail_batch + kv_head * k_tail_head + slot.to(tl.int64) * k_tail_token
                    key_tail = _load_keys(
                        tail_at, k_tail_token, count, tail_width, k_scale, kv_head * width + WIDTH, query, KEYS, TAIL
                    )
                    scores += product(query_tail, tl.trans(key_tail))
                scores = with_mask_and_bias(
                    capped(scores * scale, softcap), batch, head, token, by_token, rows, position, count,
                    mask, mask_batch, mask_head, mask_token, bias, bias_batch, bias_head, bias_token,
                )  # fmt: skip
                scores = hide(scores, diagonal - left - position, diagonal + right - position, by_token, count)

                new_peak = tl.maximum(peak, tl.max(scores, 1))
                weights = tl.exp(scores - finite_or_zero(new_peak)[:, None])
                fade = tl.exp(peak - finite_or_zero(new_peak))
                if VALUE_IS_KEY:
                    value = key
                else:
                    value_at = v + store * v_batch + kv_head * v_head + slot.to(tl.int64) * v_token
                    value = _load_keys(
                        value_at, v_token, count, value_width, v_scale, kv_head * value_width, query, KEYS, VALUE_WIDTH
                    )
                sums = sums * fade[:, None] + product(weights, value)
                total = total * fade + tl.sum(weights, 1)
                peak = new_peak

            at, step = rows_at(batch, head, first_query + token, by_token, out_batch, out_head, out_token)
            result = sums / tl.where(total == 0, 1.0, total)[:, None]
            store_tile(out + part.to(tl.int64) * out_part + at, step, rows, value_width, result)
            at, step = rows_at(batch, head, first_query + token, by_token, lse_batch, lse_head, lse_token)
            lse_at = lse + part.to(tl.int64) * lse_part + at + lanes * step
            tl.store(lse_at, finite_or_zero(peak) + tl.log(total), lanes < rows)


def attend(
    inputs: tuple[Tensor, Tensor, Tensor],
    out: Tensor,
    lse: Tensor,
    scoring: Scoring,
    sinks: Tensor | None,
    *,
    requests: Requests = Requests(),  # noqa: B008
    query_lengths: Sequence[int] = (),
    mask_and_bias: Sequence[Any] = (None, 0, 0, 0) * 2,
    parts: int = 1,
    rope: tuple[Tensor, Tensor] | None = None,
) -> None:
    """Launches the forward kernel, which writes `out` and `lse`.

    All tensors are BNSD views, and packed ones have a batch stride of 0. With `parts`, the keys are split and the
    results merged; each request must then have one token. `rope` gives further columns of q and of k, as in latent
    attention; v must then be k.
    """
    q, k, v = inputs
    sinks = sink_logits(sinks, q)
    group = q.shape[1] // k.shape[1]
    if not out.numel():
        return
    width, value_width = padded_widths(q.shape[3], v.shape[3])
    # The columns of q and k that lie outside their first tile.
    q_tail, k_tail = rope or (q[..., width:], k[..., width:])
    tail_width = q_tail.shape[3]
    tails = strided(q_tail, k_tail) if tail_width else (None, 0, 0, 0) * 2
    rows, keys = _TILES[width]
    if requests.block_table is not None:
        # A decode has few rows, and a tile of keys stays within one page.
        if requests.cu_seqlens_q is None:
            rows = 16
        if requests.page_size <= 16:
            keys = 16
    most_tiles = max(count_tiles(tokens, group, rows) for tokens in set(query_lengths) or [q.shape[2]])
    tasks = len(q) * k.shape[1] * most_tiles * parts
    if parts > 1:
        outs = out.new_empty((parts, *out.shape), dtype=torch.float32)
        lses = lse.new_empty((parts, *lse.shape), dtype=torch.float32)
        part_keys = KEYS_IN_A_PART
    else:
        outs = out[None]
        lses = lse[None]
        part_keys = MAX_TOKENS
    sizes = (tasks, k.shape[1], group, most_tiles, parts, part_keys)
    with one_program_per_core(q, tasks, "num_aicore") as grid:
        _forward_kernel[grid](
            *strided(q, k, v),
            *(*tails, tail_width),
            *(outs, *outs.stride()[:4], lses, *lses.stride()),
            *(*mask_and_bias, sinks, *requests, *scoring),
            *(*sizes, q.shape[2], k.shape[2], q.shape[3], v.shape[3]),
            ROWS=rows,
            KEYS=keys,
            WIDTH=width,
            TAIL=padded_width(tail_width) if tail_width else 0,
            VALUE_WIDTH=value_width,
            VALUE_IS_KEY=rope is not None,
            **launch_options(q),
        )
    if parts > 1:
        merge_into(outs[:, :, :, 0], lses[..., 0], out, lse)
