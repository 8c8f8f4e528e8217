"""Latent attention over selected keys. A task is some heads of one query, and gathers that query's keys."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import require_integer, require_number, require_tensor
from ascend_kernels._triton.attention.arguments import sink_logits
from ascend_kernels._triton.attention.latent import latent_batch
from ascend_kernels._triton.attention.tiles import finite_or_zero, padded_width
from ascend_kernels._triton.blocks import kernel, launch_options, load_tile, product, store_tile, with_unit_stride
from ascend_kernels._triton.cores import one_program_per_core

# Heads and keys in a tile, by the padded width of the latent part.
_TILES = {64: (32, 64), 128: (32, 32), 256: (16, 16), 512: (16, 16)}


@triton.jit
def _gather(cache, offsets, live, width, COLUMNS: tl.constexpr, IS_FULL: tl.constexpr):
    """Ascend reads every lane of a gather, so even those that are masked off must lie inside the cache."""
    columns = tl.arange(0, COLUMNS)
    if not IS_FULL:
        # The last column is read again, and meets the zeros that pad the query.
        columns = tl.minimum(columns, width - 1)
    return tl.load(cache + offsets[:, None] + columns[None, :], live[:, None], other=0)


@kernel
def _sparse_kernel(
    q, q_token, q_head, q_rope, q_rope_token, q_rope_head, kv, kv_page, kv_slot, rope, rope_page, rope_slot,
    block_table, table_stride, page_size, indices, entries, block_size, requests, visible_counts, entry_counts,
    sinks, scale, out, lse, tasks, heads, width, rope_width,
    ROWS: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr, ROPE_WIDTH: tl.constexpr, IS_FULL: tl.constexpr,
):  # fmt: skip
    lanes = tl.arange(0, ROWS)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        token = task // tl.cdiv(heads, ROWS)
        head = task % tl.cdiv(heads, ROWS) * ROWS
        rows = tl.minimum(heads - head, ROWS).to(tl.int32)
        query = load_tile(q + token * q_token + head * q_head, q_head, rows, width, ROWS, WIDTH)
        rope_at = q_rope + token * q_rope_token + head * q_rope_head
        query_rope = load_tile(rope_at, q_rope_head, rows, rope_width, ROWS, ROPE_WIDTH)
        pages = block_table + tl.load(requests + token) * table_stride
        visible = tl.load(visible_counts + token)

        peak = tl.load(sinks + head + lanes, lanes < rows, other=0)
        total = tl.where(peak == -float("inf"), 0.0, 1.0)
        sums = tl.zeros([ROWS, WIDTH], tl.float32)
        # The named keys are counted block after block, in 64 bits: Ascend divides int32 inexactly.
        named_keys = tl.load(entry_counts + token) * block_size
        for first in range(0, named_keys, KEYS):
            number = first + tl.arange(0, KEYS).to(tl.int64)
            entry = tl.load(indices + token * entries + tl.minimum(number, named_keys - 1) // block_size)
            position = entry.to(tl.int64) * block_size + number % block_size
            live = (number < named_keys) & (entry >= 0) & (position < visible)
            # A request that has an entry also has a key 0.
            position = tl.where(live, position, 0)
            page = tl.load(pages + position // page_size).to(tl.int64)
            slot = position % page_size
            latent = _gather(kv, page * kv_page + slot * kv_slot, live, width, WIDTH, IS_FULL)
            key_rope = _gather(rope, page * rope_page + slot * rope_slot, live, rope_width, ROPE_WIDTH, IS_FULL)

            scores = product(query, tl.trans(latent)) + product(query_rope, tl.trans(key_rope))
            scores = tl.where(live[None, :], scores * scale, -float("inf"))
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            weights = tl.exp(scores - finite_or_zero(new_peak)[:, None])
            fade = tl.exp(peak - finite_or_zero(new_peak))
            sums = sums * fade[:, None] + product(weights, latent)
            total = total * fade + tl.sum(weights, 1)
            peak = new_peak

        row = token * heads + head
        store_tile(out + row * width, width, rows, width, sums / tl.where(total == 0, 1.0, total)[:, None])
        tl.store(lse + row + lanes, finite_or_zero(peak) + tl.log(total), lanes < rows)


def _entry_counts(indices: Tensor, kv_lengths: Tensor, block_size: int) -> Tensor:
    """Checks the entries, given each query's number of keys. Gives each row's length without its final -1s."""
    blocks = (kv_lengths.long() + block_size - 1) // block_size
    is_invalid = (indices < -1) | (indices >= blocks[:, None])
    if is_invalid.any():
        row, column = is_invalid.nonzero()[0].tolist()
        raise ValueError(
            f"indices[{row}, {column}] is {int(indices[row, column])}, "
            f"but must be -1 or below the request's {int(blocks[row])} blocks of keys"
        )
    if not indices.shape[1]:
        return torch.zeros_like(blocks)
    ends = torch.arange(1, indices.shape[1] + 1, dtype=torch.int32, device=indices.device)
    return (ends * (indices >= 0)).amax(1).long()


def sparse_attention(
    q: Tensor,
    q_rope: Tensor,
    kv_cache: Tensor,
    rope_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    indices: Tensor,
    scale: float,
    *,
    cu_seqlens_q: Tensor | None = None,
    block_size: int | None = None,
    causal: bool = True,
    sinks: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Latent attention over the visible keys that `indices` names. An entry names a block of keys, and -1 none."""
    batch = latent_batch(q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, cu_seqlens_q)
    tokens, heads, width = q.shape
    rope_width = q_rope.shape[2]
    require_tensor("indices", indices, "Tq, K", [torch.int32], beside=q)
    if len(indices) != tokens:
        raise ValueError(f"indices has {len(indices)} rows, but q has {tokens} tokens")
    block_size = 1 if block_size is None else require_integer("block_size", block_size, 1)
    # A block that is longer than any request names no more keys, and would only take longer.
    block_size = min(block_size, max(block_table.shape[1] * batch.page_size, 1))
    scale = require_number("scale", scale)
    sinks = sink_logits(sinks, q)
    requests = batch.request_of_queries()
    entry_counts = _entry_counts(indices, batch.kv_lengths[requests], block_size)
    out = q.new_empty(q.shape)
    lse = q.new_empty((tokens, heads), dtype=torch.float32)
    if not tokens:
        return out, lse

    parts = (with_unit_stride(q), with_unit_stride(q_rope), *batch.caches)
    tile_widths = (padded_width(width), padded_width(rope_width))
    rows, keys = _TILES[tile_widths[0]]
    tasks = tokens * triton.cdiv(heads, rows)
    with one_program_per_core(q, tasks, "num_aicore") as grid:
        _sparse_kernel[grid](
            *(item for part in parts for item in (part, *part.stride()[:2])),
            *(batch.block_table, block_table.shape[1], batch.page_size),
            *(indices.contiguous(), indices.shape[1], block_size, requests, batch.visible_counts(causal), entry_counts),
            *(sinks, scale, out, lse, tasks, heads, width, rope_width),
            ROWS=rows,
            KEYS=keys,
            WIDTH=tile_widths[0],
            ROPE_WIDTH=tile_widths[1],
            IS_FULL=(width, rope_width) == tile_widths,
            **launch_options(q),
        )
    return out, lse
