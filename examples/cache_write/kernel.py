"""A cache write in Triton, with one program for each core."""

import triton
import triton.language as tl

CORES, BLOCK = 40, 256


@triton.jit(do_not_specialize=["tokens", "heads", "width", "page_size", "by_page", "by_slot", "by_head"])
def _kernel(keys, cache, slots, tokens, heads, width, page_size, by_page, by_slot, by_head, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    for token in range(tl.program_id(0).to(tl.int64), tokens, tl.num_programs(0)):
        slot = tl.load(slots + token).to(tl.int64)
        if slot >= 0:
            row = cache + slot // page_size * by_page + slot % page_size * by_slot
            for head in range(heads):
                key = tl.load(keys + (token * heads + head) * width + columns, columns < width)
                tl.store(row + head.to(tl.int64) * by_head + columns, key, columns < width)


def triton_write_cache(keys, cache, slots):
    if len(keys):
        sizes = *keys.shape, cache.shape[1], *cache.stride()[:3]
        _kernel[(min(len(keys), CORES),)](keys.contiguous(), cache, slots.contiguous(), *sizes, BLOCK)


triton_write_cache.only = "strides.cache=last_contiguous"
