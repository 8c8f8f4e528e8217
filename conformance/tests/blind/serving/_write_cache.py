"""Two correct versions of write_cache, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import CORES
from _tiles import first_task, load_tile, store_tile


@triton.jit(do_not_specialize=range(15))
def scatter(X, Cache, Slots, T, share, H, D, page_size, x_token, x_head, x_column, cache_page, cache_row, cache_head,
            cache_column, BH: tl.constexpr, BD: tl.constexpr, FAULT: tl.constexpr):  # fmt: skip
    first = first_task() * share
    for token in range(first, tl.minimum(first + share, T)):
        slot = tl.load(Slots + token)
        if slot >= 0:
            if FAULT == "walks_on_from_first_slot":
                slot = tl.maximum(tl.load(Slots + first), 0) + token - first
            row = Cache + slot // page_size * cache_page + slot % page_size * cache_row
            for head in range(0, H, BH):
                heads = (head + tl.arange(0, BH)).to(tl.int64)
                for column in range(0, D, BD):
                    columns = column + tl.arange(0, BD)
                    tile = load_tile(X + token * x_token, heads * x_head, heads < H, columns, D, x_column)
                    store_tile(row, heads * cache_head, heads < H, columns, D, cache_column, tile)


def triton_version(fault=""):
    """Each core copies a run of tokens, one token at a time."""

    def write_cache(k, v, k_cache, v_cache, slots):
        T = len(slots)
        if T == 0:
            return
        share = triton.cdiv(T, CORES)
        slots = slots.long().contiguous()
        for x, cache in (k, k_cache), (v, v_cache):
            page_size = cache.shape[1]
            x_strides = x.stride()
            cache_strides = list(cache.stride())
            if fault == "pages_taken_as_packed":
                cache_strides[0] = page_size * cache.stride(1)
            if fault == "v_read_with_strides_of_k" and k.shape == v.shape:
                x_strides = k.stride()
            sizes = T, share, *x.shape[1:], page_size
            scatter[(triton.cdiv(T, share),)](x, cache, slots, *sizes, *x_strides, *cache_strides, 4, 128, fault)

    return write_cache


def torch_version(fault=""):
    """Drops the padding, and assigns through indices."""

    def write_cache(k, v, k_cache, v_cache, slots):
        (tokens,) = torch.nonzero(slots >= 0, as_tuple=True)
        targets = slots[tokens].long()
        for x, cache in (k, k_cache), (v, v_cache):
            page_size = cache.shape[1]
            cache[targets // page_size, targets % page_size] = x[tokens]
            if fault == "tile_padding_is_written" and len(slots) > 32 and len(slots) % 32:
                cache[:1, 0] = 0

    return write_cache


in_triton = triton_version()
in_torch = torch_version()
