"""Checks a batch whose keys lie in pages, and runs the forward kernel on it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import triton
from torch import Tensor

from ascend_kernels._arguments import request_lengths, require_between, require_tensor
from ascend_kernels._triton.attention.arguments import MAX_TOKENS, Scoring, packed
from ascend_kernels._triton.attention.forward import KEYS_IN_A_PART, Requests, attend
from ascend_kernels._triton.blocks import with_unit_stride


class PagedBatch(NamedTuple):
    """A checked batch. The elements of each cache's rows are adjacent, and the other tensors are contiguous."""

    caches: Sequence[Tensor]
    block_table: Tensor
    kv_lengths: Tensor
    cu_seqlens_q: Tensor | None
    query_lengths: list[int]

    @property
    def page_size(self) -> int:
        return self.caches[0].shape[1]

    def query_starts(self) -> Tensor:
        """Gives `cu_seqlens_q`, even for a decode."""
        if self.cu_seqlens_q is not None:
            return self.cu_seqlens_q
        return torch.arange(len(self.kv_lengths) + 1, dtype=torch.int32, device=self.kv_lengths.device)

    def request_of_queries(self) -> Tensor:
        """Gives the number of each query's request."""
        return torch.repeat_interleave(self.query_starts().diff().long(), output_size=sum(self.query_lengths))

    def visible_counts(self, causal: bool) -> Tensor:
        """Gives the number of keys that each query sees. With `causal`, only a request's last query sees all."""
        request = self.request_of_queries()
        counts = self.kv_lengths[request]
        if causal:
            tokens = torch.arange(len(request), dtype=torch.int32, device=request.device)
            later_queries = self.query_starts()[request + 1] - 1 - tokens
            counts = (counts - later_queries).clamp(min=0)
        return counts


def per_request(name: str, tensor: Tensor, axes: str, q: Tensor, batch: int) -> Tensor:
    """Checks an int32 tensor that has a row for each request, and gives it contiguous."""
    require_tensor(name, tensor, axes, [torch.int32], beside=q)
    if len(tensor) != batch:
        raise ValueError(f"{name} has {len(tensor)} entries, but q holds {batch} requests")
    return tensor.contiguous()


def paged_batch(
    q: Tensor, caches: dict[str, Tensor], block_table: Tensor, kv_lengths: Tensor, cu_seqlens_q: Tensor | None
) -> PagedBatch:
    """Checks the lengths and the pages of a batch. `caches` are given by name, and have the same pages."""
    name, first_cache = next(iter(caches.items()))
    pool, page_size = first_cache.shape[:2]
    if not page_size:
        raise ValueError(f"{name} must have a page size of at least 1")
    lengths = [1] * len(q)
    if cu_seqlens_q is not None:
        lengths = request_lengths("cu_seqlens_q", cu_seqlens_q, q)
        cu_seqlens_q = cu_seqlens_q.contiguous()
    table = per_request("block_table", block_table, "B, max_pages", q, len(lengths))
    kv_lengths = per_request("kv_lengths", kv_lengths, "B", q, len(lengths))
    require_between("kv_lengths", kv_lengths, 0, min(table.shape[1] * page_size, MAX_TOKENS))
    is_used = torch.arange(table.shape[1], device=q.device) * page_size < kv_lengths[:, None]
    pages = table[is_used]
    require_between("block_table", pages, 0, pool - 1)
    usable = list(caches.values())
    if any(cache.stride(-1) != 1 and cache.shape[-1] != 1 for cache in usable):
        # Only the pages in use are copied into the form that the kernels take.
        usable = [cache[pages].contiguous() for cache in usable]
        table = (is_used.flatten().cumsum(0) - 1).int().view(table.shape)
    return PagedBatch(usable, table, kv_lengths, cu_seqlens_q, lengths)


def attend_pages(
    q: Tensor,
    batch: PagedBatch,
    rules: Scoring,
    *,
    sinks: Tensor | None = None,
    q_rope: Tensor | None = None,
    options: Requests = Requests(),  # noqa: B008
) -> tuple[Tensor, Tensor]:
    """Runs the forward kernel on a batch whose two caches are [pages, page_size, Hkv, D].

    They hold the keys and the values. With `q_rope` they hold the latent parts and the rope parts instead. `options`
    gives `kv_start` and the caches' scales.
    """
    is_decode = batch.cu_seqlens_q is None
    count = len(batch.kv_lengths)

    def by_request(tokens: Tensor) -> Tensor:
        return tokens[:, :, None] if is_decode else packed(tokens, count)

    k, v = (cache.transpose(1, 2) for cache in batch.caches)
    rope = None
    if q_rope is not None:
        rope = (by_request(with_unit_stride(q_rope)), v)
        v = k
    requests = options._replace(
        cu_seqlens_q=batch.cu_seqlens_q,
        kv_lengths=batch.kv_lengths,
        block_table=batch.block_table,
        table_stride=batch.block_table.shape[1],
        page_size=batch.page_size,
    )
    parts = 1
    if is_decode and count:
        # A decode has too few queries to keep the cores busy, so its keys are split among them.
        parts = max(triton.cdiv(int(batch.kv_lengths.max()), KEYS_IN_A_PART), 1)
    out = q.new_empty((*q.shape[:2], v.shape[-1]))
    lse = q.new_empty(q.shape[:2], dtype=torch.float32)
    attend(
        (by_request(with_unit_stride(q)), k, v),
        by_request(out),
        by_request(lse),
        rules,
        sinks,
        requests=requests,
        query_lengths=batch.query_lengths,
        parts=parts,
        rope=rope,
    )
    return out, lse
