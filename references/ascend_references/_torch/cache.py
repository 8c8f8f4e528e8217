"""The write of new keys and values into a paged cache."""

from torch import Tensor


def write_cache(k: Tensor, v: Tensor, k_cache: Tensor, v_cache: Tensor, slots: Tensor) -> None:
    """Copies each token's key and value into its slot of the caches. A token whose slot is -1 is skipped."""
    for name, tokens, cache in (("k", k, k_cache), ("v", v, v_cache)):
        if tokens.ndim != 3 or tokens.shape[:1] != slots.shape or cache.shape[2:] != tokens.shape[1:]:
            raise ValueError(
                f"{name} must be [T, Hkv, D], {name}_cache [pages, page_size, Hkv, D] and slots [T], "
                f"not {list(tokens.shape)}, {list(cache.shape)} and {list(slots.shape)}"
            )
    if k_cache.shape[:3] != v_cache.shape[:3]:
        raise ValueError("k_cache and v_cache may differ only in their head size")
    pages, page_size = k_cache.shape[:2]
    if ((slots < -1) | (slots.long() >= pages * page_size)).any():
        raise ValueError(f"slots must lie in -1..{pages * page_size - 1}")
    is_real = slots >= 0
    real_slots = slots[is_real].long()
    page = real_slots // page_size
    row = real_slots % page_size
    k_cache[page, row] = k[is_real]
    v_cache[page, row] = v[is_real]
