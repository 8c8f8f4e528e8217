"""Writes new keys and values into a paged cache."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import FLOATS, INDICES, require_shape, require_slots, require_tensor, require_writable
from ascend_kernels._triton.blocks import kernel, load_tile, with_unit_stride
from ascend_kernels._triton.cores import one_program_per_core
from ascend_kernels._triton.rows import as_bits

_HEADS = 8
_NARROW_TILE = 128
_WIDE_TILE = 512


@triton.jit
def _copy_heads(
    source, source_head, target, target_head, target_column, heads, width,
    HEADS: tl.constexpr, COLUMNS: tl.constexpr, IS_STRIDED: tl.constexpr,
):  # fmt: skip
    rows = tl.arange(0, HEADS)[:, None]
    columns = tl.arange(0, COLUMNS)[None, :]
    step = target_column.to(tl.int64) if IS_STRIDED else 1
    for top in range(0, heads.to(tl.int64), HEADS):
        for first in range(0, width.to(tl.int64), COLUMNS):
            count = (heads - top).to(tl.int32)
            span = (width - first).to(tl.int32)
            tile = load_tile(source + top * source_head + first, source_head, count, span, HEADS, COLUMNS)
            corner = target + top * target_head + first * step
            tl.store(corner + rows * target_head.to(tl.int64) + columns * step, tile, (rows < count) & (columns < span))


@kernel
def _write_cache_kernel(
    k, k_token, k_head, k_cache, k_page, k_row, k_cache_head, k_column, k_width,
    v, v_token, v_head, v_cache, v_page, v_row, v_cache_head, v_column, v_width,
    slots, slot_stride, tokens, heads, page_size,
    HEADS: tl.constexpr, COLUMNS: tl.constexpr, IS_STRIDED: tl.constexpr,
):  # fmt: skip
    for token in range(tl.program_id(0).to(tl.int64), tokens, tl.num_programs(0)):
        slot = tl.load(slots + token * slot_stride).to(tl.int64)
        if slot >= 0:
            page = slot // page_size
            row = slot - page * page_size
            key = k_cache + page * k_page + row * k_row
            value = v_cache + page * v_page + row * v_row
            _copy_heads(
                k + token * k_token, k_head, key, k_cache_head, k_column, heads, k_width, HEADS, COLUMNS, IS_STRIDED
            )
            _copy_heads(
                v + token * v_token, v_head, value, v_cache_head, v_column, heads, v_width, HEADS, COLUMNS, IS_STRIDED
            )


def _check(k: Tensor, v: Tensor, k_cache: Tensor, v_cache: Tensor, slots: Tensor) -> None:
    require_tensor("k", k, "T, Hkv, D", (*FLOATS, torch.int8))
    require_tensor("v", v, "T, Hkv, Dv", [k.dtype], beside=k)
    require_tensor("k_cache", k_cache, "pages, page_size, Hkv, D", [k.dtype], beside=k)
    require_tensor("v_cache", v_cache, "pages, page_size, Hkv, Dv", [k.dtype], beside=k)
    require_tensor("slots", slots, "T", INDICES, beside=k)
    pages, page_size = k_cache.shape[:2]
    require_shape("v", v, [*k.shape[:2], v.shape[2]])
    require_shape("k_cache", k_cache, [pages, page_size, *k.shape[1:]])
    require_shape("v_cache", v_cache, [pages, page_size, *v.shape[1:]])
    require_shape("slots", slots, [len(k)])
    require_writable("k_cache", k_cache)
    require_writable("v_cache", v_cache)
    require_slots("slots", slots, pages * page_size)


def write_cache(k: Tensor, v: Tensor, k_cache: Tensor, v_cache: Tensor, slots: Tensor) -> None:
    """Copies each token's key and value into its slot of the caches. A token whose slot is -1 is skipped."""
    _check(k, v, k_cache, v_cache, slots)
    if not len(k):
        return
    arguments: list[object] = []
    for new, cache in ((with_unit_stride(k), k_cache), (with_unit_stride(v), v_cache)):
        arguments += [as_bits(new), *new.stride()[:2], as_bits(cache), *cache.stride(), new.shape[2]]
    arguments += [slots, slots.stride(0), *k.shape[:2], k_cache.shape[1]]
    # Ascend pads each element of a strided row to 32 bytes on chip, so such a tile must be narrow.
    is_strided = any(cache.stride(3) != 1 and cache.shape[3] > 1 for cache in (k_cache, v_cache))
    is_narrow = is_strided or max(k.shape[2], v.shape[2]) <= _NARROW_TILE
    with one_program_per_core(k, len(k)) as grid:
        _write_cache_kernel[grid](
            *arguments, HEADS=_HEADS, COLUMNS=_NARROW_TILE if is_narrow else _WIDE_TILE, IS_STRIDED=is_strided
        )
