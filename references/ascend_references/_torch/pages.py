"""Finds each request's queries in a packed tensor, and its keys in a paged cache."""

from typing import NamedTuple

import torch
from torch import Tensor

from ascend_references._torch.checks import require_ranks, spans


class PagedRequest(NamedTuple):
    """One request whose keys lie in pages."""

    rows: slice  # its queries
    table: Tensor  # its row of the block table
    length: int  # its number of keys

    def positions(self, start: int = 0) -> Tensor:
        """Lists the positions of its keys, from `start` on."""
        return torch.arange(min(max(start, 0), self.length), self.length, device=self.table.device)

    def visible_counts(self, causal: bool) -> Tensor:
        """Gives the number of keys that each query sees. With `causal`, only the last query sees all."""
        queries = self.rows.stop - self.rows.start
        counts = torch.full([queries], self.length, device=self.table.device)
        if causal:
            counts -= torch.arange(queries - 1, -1, -1, device=self.table.device)
        return counts.clamp(min=0)

    def read(self, cache: Tensor, positions: Tensor) -> Tensor:
        """Takes the keys at these positions out of a cache."""
        pages, page_size = cache.shape[:2]
        page = self.table[positions // page_size].long()
        if ((page < 0) | (page >= pages)).any():
            raise ValueError(f"block_table names a page outside the cache's {pages}")
        return cache[page, positions % page_size]


def requests_in_pages(
    q: Tensor, page_size: int, block_table: Tensor, kv_lengths: Tensor, cu_seqlens_q: Tensor | None
) -> list[PagedRequest]:
    """Checks the arguments that describe a paged batch, and lists its requests."""
    require_ranks(block_table=(block_table, 2))
    batch, max_pages = block_table.shape
    if cu_seqlens_q is None:
        cu_seqlens_q = torch.arange(len(q) + 1)
    query_rows = spans("cu_seqlens_q", cu_seqlens_q, len(q))
    if not (len(query_rows),) == kv_lengths.shape == (batch,):
        raise ValueError(f"q, cu_seqlens_q and kv_lengths must each describe block_table's {batch} requests")
    lengths = kv_lengths.tolist()
    for length in lengths:
        if not 0 <= length <= max_pages * page_size:
            raise ValueError(f"kv_lengths holds {length}, but block_table has room for {max_pages * page_size}")
    return list(map(PagedRequest, query_rows, block_table, lengths))
