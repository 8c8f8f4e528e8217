"""Attention's gradients in two passes, one owning queries and one owning keys, so that no sum needs an atomic."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import require_tensor
from ascend_kernels._triton.attention.arguments import (
    Scoring,
    Window,
    as_bnsd,
    dense_views,
    mask_and_bias,
    scoring,
    strided,
)
from ascend_kernels._triton.attention.tiles import (
    capped,
    count_tiles,
    finite_or_zero,
    hide,
    locate,
    padded_widths,
    rows_at,
    span_of,
    tiles_in,
    with_mask_and_bias,
)
from ascend_kernels._triton.blocks import kernel, launch_options, load_tile, product, store_tile, with_unit_stride
from ascend_kernels._triton.cores import one_program_per_core

WIDEST_BACKWARD = 256, 256
# Rows and keys in a tile, by padded head size.
_TILES = {64: (64, 32), 128: (32, 32), 256: (16, 16)}


class Packing(NamedTuple):
    """Where requests lie that are packed end to end. The default stands for a padded batch."""

    cu_seqlens_q: Tensor | None = None
    cu_seqlens_k: Tensor | None = None
    query_lengths: Sequence[int] = ()
    key_lengths: Sequence[int] = ()


@triton.jit
def _slope(capped_scores, softcap):
    ratio = capped_scores * tl.where(softcap > 0, 1 / softcap, 0.0)
    return 1 - ratio * ratio


@kernel
def _query_gradient_kernel(
    q, q_batch, q_head, q_token, k, k_batch, k_head, k_token, v, v_batch, v_head, v_token,
    grad, grad_batch, grad_head, grad_token, lse, lse_batch, lse_head, lse_token, centres,
    mask, mask_batch, mask_head, mask_token, bias, bias_batch, bias_head, bias_token,
    scale, softcap, left, right, bottom_right, cu_seqlens_q, cu_seqlens_k,
    kv_heads, group, all_queries, all_keys, width, value_width, tasks, most_tiles,
    out, out_batch, out_head, out_token, dq, dq_batch, dq_head, dq_token,
    ROWS: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr, VALUE_WIDTH: tl.constexpr,
):  # fmt: skip
    lanes = tl.arange(0, ROWS)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        tile = task % most_tiles
        kv_head = task // most_tiles % kv_heads
        batch = task // most_tiles // kv_heads
        first_query, queries = span_of(cu_seqlens_q, batch, all_queries)
        first_key, keys = span_of(cu_seqlens_k, batch, all_keys)
        if tile < tiles_in(queries.to(tl.int64), group, ROWS):
            token, head, rows, by_token = locate(tile, queries.to(tl.int64), group, ROWS)
            head += (kv_head * group).to(tl.int32)
            at, step = rows_at(batch, head, first_query + token, by_token, q_batch, q_head, q_token)
            query = load_tile(q + at, step, rows, width, ROWS, WIDTH)
            at, step = rows_at(batch, head, first_query + token, by_token, grad_batch, grad_head, grad_token)
            upstream = load_tile(grad + at, step, rows, value_width, ROWS, VALUE_WIDTH)
            at, step = rows_at(batch, head, first_query + token, by_token, out_batch, out_head, out_token)
            result = load_tile(out + at, step, rows, value_width, ROWS, VALUE_WIDTH)
            centre = tl.sum(upstream.to(tl.float32) * result.to(tl.float32), 1)
            at, step = rows_at(batch, head, first_query + token, by_token, lse_batch, lse_head, lse_token)
            tl.store(centres + at + lanes * step, centre, lanes < rows)
            shift = finite_or_zero(tl.load(lse + at + lanes * step, lanes < rows, other=float("inf")))

            diagonal = token + bottom_right * (keys - queries)
            high = tl.minimum(diagonal + (rows - 1) * by_token + right + 1, keys)
            sums = tl.zeros([ROWS, WIDTH], tl.float32)
            for first in range(tl.maximum(diagonal - left, 0), high, KEYS):
                count = tl.minimum(high - first, KEYS)
                key_at = k + batch * k_batch + kv_head * k_head + (first_key + first) * k_token.to(tl.int64)
                key = load_tile(key_at, k_token, count, width, KEYS, WIDTH)
                value_at = v + batch * v_batch + kv_head * v_head + (first_key + first) * v_token.to(tl.int64)
                value = load_tile(value_at, v_token, count, value_width, KEYS, VALUE_WIDTH)
                plain = capped(product(query, tl.trans(key)) * scale, softcap)
                scores = with_mask_and_bias(
                    plain, batch, head, token, by_token, rows, first, count,
                    mask, mask_batch, mask_head, mask_token, bias, bias_batch, bias_head, bias_token,
                )  # fmt: skip
                scores = hide(scores, diagonal - left - first, diagonal + right - first, by_token, count)
                pull = (product(upstream, tl.trans(value)) - centre[:, None]) * _slope(plain, softcap)
                sums += product(tl.exp(scores - shift[:, None]) * pull, key)
            at, step = rows_at(batch, head, first_query + token, by_token, dq_batch, dq_head, dq_token)
            store_tile(dq + at, step, rows, width, sums * scale)


@kernel
def _key_gradient_kernel(
    q, q_batch, q_head, q_token, k, k_batch, k_head, k_token, v, v_batch, v_head, v_token,
    grad, grad_batch, grad_head, grad_token, lse, lse_batch, lse_head, lse_token, centres,
    mask, mask_batch, mask_head, mask_token, bias, bias_batch, bias_head, bias_token,
    scale, softcap, left, right, bottom_right, cu_seqlens_q, cu_seqlens_k,
    kv_heads, group, all_queries, all_keys, width, value_width, tasks, most_tiles,
    dk, dk_batch, dk_head, dk_token, dv, dv_batch, dv_head, dv_token,
    ROWS: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr, VALUE_WIDTH: tl.constexpr,
):  # fmt: skip
    lanes = tl.arange(0, ROWS)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        first = task % most_tiles * KEYS
        kv_head = task // most_tiles % kv_heads
        batch = task // most_tiles // kv_heads
        first_query, queries = span_of(cu_seqlens_q, batch, all_queries)
        first_key, keys = span_of(cu_seqlens_k, batch, all_keys)
        if first < keys:
            count = tl.minimum(keys - first, KEYS).to(tl.int32)
            key_at = k + batch * k_batch + kv_head * k_head + (first_key + first) * k_token
            key = load_tile(key_at, k_token, count, width, KEYS, WIDTH)
            value_at = v + batch * v_batch + kv_head * v_head + (first_key + first) * v_token
            value = load_tile(value_at, v_token, count, value_width, KEYS, VALUE_WIDTH)

            # The token whose diagonal is the first key, and the tokens that see any key of the tile.
            own = first - bottom_right * (keys - queries)
            low = tl.maximum(own - right, 0)
            tokens = tl.maximum(tl.minimum(own + count + left, queries) - low, 0)
            key_sums = tl.zeros([KEYS, WIDTH], tl.float32)
            value_sums = tl.zeros([KEYS, VALUE_WIDTH], tl.float32)
            for tile in range(tiles_in(tokens, group, ROWS)):
                token, head, rows, by_token = locate(tile, tokens, group, ROWS)
                token += low.to(tl.int32)
                head += (kv_head * group).to(tl.int32)
                at, step = rows_at(batch, head, first_query + token, by_token, q_batch, q_head, q_token)
                query = load_tile(q + at, step, rows, width, ROWS, WIDTH)
                at, step = rows_at(batch, head, first_query + token, by_token, grad_batch, grad_head, grad_token)
                upstream = load_tile(grad + at, step, rows, value_width, ROWS, VALUE_WIDTH)
                at, step = rows_at(batch, head, first_query + token, by_token, lse_batch, lse_head, lse_token)
                shift = finite_or_zero(tl.load(lse + at + lanes * step, lanes < rows, other=float("inf")))
                centre = tl.load(centres + at + lanes * step, lanes < rows, other=0)
                plain = capped(product(query, tl.trans(key)) * scale, softcap)
                scores = with_mask_and_bias(
                    plain, batch, head, token, by_token, rows, first, count,
                    mask, mask_batch, mask_head, mask_token, bias, bias_batch, bias_head, bias_token,
                )  # fmt: skip
                weights = tl.exp(
                    hide(scores, token - own - left, token - own + right, by_token, count) - shift[:, None]
                )
                pull = (product(upstream, tl.trans(value)) - centre[:, None]) * _slope(plain, softcap)
                value_sums += product(tl.trans(weights), upstream)
                key_sums += product(tl.trans(weights * pull), query)
            key_at = dk + batch * dk_batch + kv_head * dk_head + (first_key + first) * dk_token
            store_tile(key_at, dk_token, count, width, key_sums * scale)
            value_at = dv + batch * dv_batch + kv_head * dv_head + (first_key + first) * dv_token
            store_tile(value_at, dv_token, count, value_width, value_sums)


def differentiate(
    inputs: Sequence[Tensor],
    results: Sequence[Tensor],
    gradients: Sequence[Tensor],
    rules: Scoring,
    *,
    packing: Packing = Packing(),  # noqa: B008
    mask_and_bias: Sequence[Any] = (None, 0, 0, 0) * 2,
) -> None:
    """Launches both kernels, which write the `gradients` of the `inputs` q, k and v.

    `results` are grad_out, out and lse. The last must have no gaps and no repeats within a request. All tensors are
    BNSD views, and packed ones have a batch stride of 0.
    """
    q, k, v = inputs
    grad_out, out, lse = results
    dq, dk, dv = gradients
    batch, heads, queries, width = q.shape
    _, kv_heads, keys, value_width = v.shape
    group = heads // kv_heads
    # The first kernel writes each row's sum of grad_out times out here, and the second reads it.
    centres = lse.new_empty_strided(lse.shape, lse.stride())
    sizes = (kv_heads, group, queries, keys, width, value_width)
    cumulative = (packing.cu_seqlens_q, packing.cu_seqlens_k)
    shared = (*strided(q, k, v, grad_out, lse), centres, *mask_and_bias, *rules, *cumulative, *sizes)
    tile_width, tile_value_width = padded_widths(width, value_width)
    tile_rows, tile_keys = _TILES[tile_width]
    options = {"WIDTH": tile_width, "VALUE_WIDTH": tile_value_width, "ROWS": tile_rows, "KEYS": tile_keys}
    options |= launch_options(q)

    most_tiles = max(count_tiles(tokens, group, tile_rows) for tokens in set(packing.query_lengths) or [queries])
    tasks = batch * kv_heads * most_tiles
    with one_program_per_core(q, tasks, "num_aicore") as grid:
        _query_gradient_kernel[grid](*shared, tasks, most_tiles, *strided(out, dq), **options)

    most_tiles = triton.cdiv(max(packing.key_lengths, default=keys), tile_keys)
    tasks = batch * kv_heads * most_tiles
    with one_program_per_core(q, tasks, "num_aicore") as grid:
        _key_gradient_kernel[grid](*shared, tasks, most_tiles, *strided(dk, dv), **options)


def _like_the_result(name: str, tensor: Tensor, q: Tensor, layout: str, shape: tuple[int, ...]) -> Tensor:
    """Checks a tensor that must have the shape of attention's result, and gives it as BNSD."""
    require_tensor(name, tensor, ", ".join(layout), [q.dtype], beside=q)
    view = as_bnsd(name, tensor, layout, shape[1])
    if view.shape != shape:
        raise ValueError(f"{name} has sizes {list(view.shape)} as BNSD, but q and v call for {list(shape)}")
    return with_unit_stride(view)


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
    views = dense_views(q, k, v, layout, heads, WIDEST_BACKWARD)
    dq, dk, dv = q.new_empty(q.shape), k.new_empty(k.shape), v.new_empty(v.shape)
    q, k, v = views
    heads = q.shape[1]
    _, kv_heads, keys, value_width = v.shape
    grad_out = _like_the_result("grad_out", grad_out, q, layout, (*q.shape[:3], value_width))
    out = _like_the_result("out", out, q, layout, grad_out.shape)
    require_tensor("lse", lse, "B, Hq, Sq", [torch.float32], beside=q)
    if lse.shape != q.shape[:3]:
        raise ValueError(f"lse must have shape {list(q.shape[:3])}, not {list(lse.shape)}")
    extras = mask_and_bias(mask, bias, q, keys)
    rules = scoring(q, scale, causal, align, window, softcap)
    if not (q.numel() and keys):
        return dq.zero_(), dk.zero_(), dv.zero_()

    dq_view = as_bnsd("dq", dq, layout, heads)
    dk_view = as_bnsd("dk", dk, layout, kv_heads)
    dv_view = as_bnsd("dv", dv, layout, kv_heads)
    differentiate(views, (grad_out, out, lse.contiguous()), (dq_view, dk_view, dv_view), rules, mask_and_bias=extras)
    return dq, dk, dv
