"""Chooses the keys that sparse attention reads. A kernel scores the keys, and the device's own sort ranks them."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import require_integer, require_tensor
from ascend_kernels._triton.attention.pages import PagedBatch, paged_batch
from ascend_kernels._triton.attention.tiles import padded_width
from ascend_kernels._triton.blocks import kernel, launch_options, load_tile, product, with_unit_stride
from ascend_kernels._triton.cores import one_program_per_core

_WIDEST = 256
_HEADS_IN_A_TILE = 64
# The most scores that are kept at a time. A long prefill takes its queries in several turns.
_MOST_SCORES = 1 << 25


@kernel
def _score_kernel(
    q, q_token, q_head, k, k_page, k_slot, weights, block_table, table_stride, page_size,
    query_starts, visible_counts, kv_lengths, scores, longest, first_token, end_token, tasks, most_tiles, heads, width,
    ROWS: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    """A task loads one tile of keys, which lies within one page, and scores it for all the request's queries."""
    lanes = tl.arange(0, ROWS)
    columns = tl.arange(0, KEYS)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        request = task // most_tiles
        entry = task % most_tiles // tl.cdiv(page_size, KEYS)
        slot = task % most_tiles % tl.cdiv(page_size, KEYS) * KEYS
        position = entry * page_size + slot
        count = tl.minimum(tl.minimum(page_size - slot, KEYS), tl.load(kv_lengths + request) - position).to(tl.int32)
        start = tl.maximum(tl.load(query_starts + request), first_token).to(tl.int64)
        end = tl.minimum(tl.load(query_starts + request + 1), end_token).to(tl.int64)
        if (count > 0) & (start < end):
            page = tl.load(block_table + request * table_stride + entry).to(tl.int64)
            key = load_tile(k + page * k_page + slot * k_slot, k_slot, count, width, KEYS, WIDTH)
            for token in range(start, end):
                seen = tl.minimum(tl.load(visible_counts + token) - position, count).to(tl.int32)
                if seen > 0:
                    sums = tl.zeros([KEYS], tl.float32)
                    for head in range(0, heads.to(tl.int64), ROWS):
                        rows = tl.minimum(heads - head, ROWS).to(tl.int32)
                        query = load_tile(q + token * q_token + head * q_head, q_head, rows, width, ROWS, WIDTH)
                        weight = tl.load(weights + token * heads + head + lanes, lanes < rows, other=0)
                        sums += tl.sum(tl.maximum(product(query, tl.trans(key)), 0.0) * weight[:, None], 0)
                    tl.store(scores + (token - first_token) * longest + position + columns, sums, columns < seen)


def _scores(q: Tensor, weights: Tensor, batch: PagedBatch, visible: Tensor, tokens: range, longest: int) -> Tensor:
    """Gives the scores of these queries, with -inf for each key that is not visible."""
    (k_cache,) = batch.caches
    keys = 16 if batch.page_size <= 16 else 64
    whole_pages, rest = divmod(longest, batch.page_size)
    most_tiles = whole_pages * triton.cdiv(batch.page_size, keys) + triton.cdiv(rest, keys)
    tasks = len(batch.kv_lengths) * most_tiles
    scores = q.new_full((len(tokens), longest), -torch.inf, dtype=torch.float32)
    with one_program_per_core(q, tasks, "num_aicore") as grid:
        _score_kernel[grid](
            *(q, *q.stride()[:2], k_cache, *k_cache.stride()[:2], weights),
            *(batch.block_table, batch.block_table.shape[1], batch.page_size),
            *(batch.query_starts(), visible, batch.kv_lengths, scores, longest, tokens.start, tokens.stop),
            *(tasks, most_tiles, *q.shape[1:]),
            ROWS=_HEADS_IN_A_TILE,
            KEYS=keys,
            WIDTH=padded_width(q.shape[2]),
            **launch_options(q),
        )
    return scores


def _require_floats(q: Tensor, k_cache: Tensor, weights: Tensor) -> None:
    """Checks the dtypes and the shapes of the three tensors that make the scores."""
    require_tensor("q", q, "Tq, H, D", [torch.float16, torch.bfloat16])
    require_tensor("k_cache", k_cache, "pages, page_size, D", [q.dtype], beside=q)
    require_tensor("weights", weights, "Tq, H", [q.dtype, torch.float32], beside=q)
    _, heads, width = q.shape
    if not heads:
        raise ValueError("q must have at least one head")
    if not 1 <= width <= _WIDEST:
        raise ValueError(f"q has head size {width}, which is not between 1 and {_WIDEST}")
    if k_cache.shape[2] != width:
        raise ValueError(f"q has head size {width}, but k_cache has {k_cache.shape[2]}")
    if weights.shape != q.shape[:2]:
        raise ValueError(f"weights must have shape {list(q.shape[:2])}, not {list(weights.shape)}")


def lightning_indexer(
    q: Tensor,
    k_cache: Tensor,
    weights: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    top_k: int,
    *,
    cu_seqlens_q: Tensor | None = None,
    causal: bool = True,
) -> Tensor:
    """The positions of each query's best visible keys, best first, and then -1. Of equal keys, the earlier is first."""
    _require_floats(q, k_cache, weights)
    top_k = require_integer("top_k", top_k, 1)
    batch = paged_batch(q, {"k_cache": k_cache}, block_table, kv_lengths, cu_seqlens_q)
    indices = q.new_full((len(q), top_k), -1, dtype=torch.int32)
    longest = int(batch.kv_lengths.max()) if len(q) else 0
    if not longest:
        return indices

    q = with_unit_stride(q)
    weights = weights.detach().float().contiguous()
    visible = batch.visible_counts(causal)
    kept = min(top_k, longest)
    ranks = torch.arange(kept, dtype=torch.int32, device=q.device)
    step = max(_MOST_SCORES // longest, 1)
    for start in range(0, len(q), step):
        stop = min(start + step, len(q))
        scores = _scores(q, weights, batch, visible, range(start, stop), longest)
        # Unlike `topk`, a stable sort breaks ties in the same way in every batch.
        best = scores.sort(descending=True, stable=True).indices[:, :kept].int()
        indices[start:stop, :kept] = best.masked_fill(ranks >= visible[start:stop, None], -1)
    return indices
