"""Multi-head latent attention (MLA) over two paged caches."""

from torch import Tensor

from ascend_kernels._arguments import FLOATS, require_number, require_tensor
from ascend_kernels._triton.attention.arguments import scoring
from ascend_kernels._triton.attention.pages import PagedBatch, attend_pages, paged_batch

_WIDEST_LATENT = 512
_WIDEST_ROPE = 128


def _require_part(q_name: str, queries: Tensor, cache_name: str, cache: Tensor, widest: int) -> None:
    """Checks the width of one part of the queries and the keys."""
    width = queries.shape[2]
    if not 1 <= width <= widest:
        raise ValueError(f"{q_name} has head size {width}, which is not between 1 and {widest}")
    if cache.shape[2] != width:
        raise ValueError(f"{q_name} has head size {width}, but {cache_name} has {cache.shape[2]}")


def latent_batch(
    q: Tensor,
    q_rope: Tensor,
    kv_cache: Tensor,
    rope_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    cu_seqlens_q: Tensor | None,
) -> PagedBatch:
    """Checks the tensors that the dense and the sparse form share."""
    require_tensor("q", q, "Tq, H, C", FLOATS)
    require_tensor("q_rope", q_rope, "Tq, H, R", [q.dtype], beside=q)
    require_tensor("kv_cache", kv_cache, "pages, page_size, C", [q.dtype], beside=q)
    require_tensor("rope_cache", rope_cache, "pages, page_size, R", [q.dtype], beside=q)
    if not q.shape[1]:
        raise ValueError("q must have at least one head")
    if q_rope.shape[:2] != q.shape[:2]:
        raise ValueError(f"q_rope has shape {list(q_rope.shape)}, but q has {list(q.shape)}")
    if rope_cache.shape[:2] != kv_cache.shape[:2]:
        raise ValueError(f"rope_cache has shape {list(rope_cache.shape)}, but kv_cache has {list(kv_cache.shape)}")
    _require_part("q", q, "kv_cache", kv_cache, _WIDEST_LATENT)
    _require_part("q_rope", q_rope, "rope_cache", rope_cache, _WIDEST_ROPE)
    return paged_batch(q, {"kv_cache": kv_cache, "rope_cache": rope_cache}, block_table, kv_lengths, cu_seqlens_q)


def mla_attention(
    q: Tensor,
    q_rope: Tensor,
    kv_cache: Tensor,
    rope_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    scale: float,
    *,
    cu_seqlens_q: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Causal latent attention over two paged caches. All heads share each key, whose latent part is also its value."""
    batch = latent_batch(q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, cu_seqlens_q)
    with_one_kv_head = batch._replace(caches=[cache[:, :, None] for cache in batch.caches])
    rules = scoring(q, require_number("scale", scale), True, "bottom_right", None, None)
    return attend_pages(q, with_one_kv_head, rules, q_rope=q_rope)
