"""`npu_lightning_indexer` and `npu_sparse_flash_attention`."""

from typing import NamedTuple

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._torch_npu_cpu.attention_args import (
    CAUSAL_FROM_BOTTOM_RIGHT,
    key_views,
    peak_scores,
    request_views,
)
from ascend_conformance._torch_npu_cpu.registry import UnsupportedArgument, answers, require
from ascend_references.internal import PagedRequest, heads_first, solve, sparse_requests, tokens_first

_NO_LIMIT = 2**63 - 1
_NO_MASK = 0
# The value of `attention_mode` in which the keys' latent part is the value.
_ABSORBED = 2
_MASKING = [
    UnsupportedArgument("sparse_mode", lambda mode: mode not in (_NO_MASK, CAUSAL_FROM_BOTTOM_RIGHT), "sparse_mode {}"),
    UnsupportedArgument("pre_tokens", lambda tokens: tokens not in (None, _NO_LIMIT)),
    UnsupportedArgument("next_tokens", lambda tokens: tokens not in (None, _NO_LIMIT)),
]


class _Batch(NamedTuple):
    """Says where the requests lie in a call's tensors. All heads share one key."""

    query_layout: str
    query_lengths: Tensor | None
    key_layout: str
    key_lengths: Tensor | None
    block_table: Tensor | None

    def queries(self, name: str, tensor: Tensor) -> list[Tensor]:
        """Views each request's part of a tensor that is laid out like the query, as TND."""
        require(self.query_layout in ("BSND", "TND"), f"layout {self.query_layout}")
        lengths = None if self.query_lengths is None else self.query_lengths.tolist()
        return [tokens_first(view) for view in request_views(name, tensor, self.query_layout, 0, lengths)]

    def keys(self, name: str, tensor: Tensor) -> list[Tensor]:
        """Gives each request's keys as a cache of one page."""
        require(self.key_layout in ("BSND", "TND", "PA_BSND"), f"layout {self.key_layout}")
        require(tensor.shape[-2] == 1, "more than one head of keys")
        if (self.key_layout == "PA_BSND") != (self.block_table is not None):
            raise ValueError("the layout PA_BSND and block_table go together")
        if self.block_table is not None:
            tensor = tensor[:, :, 0]
        lengths = None if self.key_lengths is None else self.key_lengths.tolist()
        return [view[0] for view in key_views(name, tensor, self.key_layout, 1, lengths, self.block_table)]


class _OnePage(NamedTuple):
    """The references' arguments for a single request whose keys fill page 0."""

    block_table: Tensor
    kv_lengths: Tensor
    cu_seqlens_q: Tensor

    @classmethod
    def of(cls, q: Tensor, cache: Tensor) -> "_OnePage":
        return cls(torch.tensor([[0]]), torch.tensor([cache.shape[1]]), torch.tensor([0, len(q)]))


@answers("npu_lightning_indexer", unsupported=[*_MASKING, UnsupportedArgument("return_value")])
def npu_lightning_indexer(
    query: Tensor,
    key: Tensor,
    weights: Tensor,
    *,
    actual_seq_lengths_query: Tensor | None = None,
    actual_seq_lengths_key: Tensor | None = None,
    block_table: Tensor | None = None,
    layout_query: str = "BSND",
    layout_key: str = "BSND",
    sparse_count: int = 2048,
    sparse_mode: int = CAUSAL_FROM_BOTTOM_RIGHT,
    pre_tokens: int | None = _NO_LIMIT,
    next_tokens: int | None = _NO_LIMIT,
    return_value: bool = False,
) -> tuple[Tensor, Tensor]:
    """Returns the indices, and an empty tensor in place of their scores. A device may break ties in another way."""
    batch = _Batch(layout_query, actual_seq_lengths_query, layout_key, actual_seq_lengths_key, block_table)
    indices = torch.full((*query.shape[:-2], 1, sparse_count), -1, dtype=torch.int32)
    requests = zip(
        batch.queries("query", query),
        batch.keys("key", key),
        batch.queries("weights", weights[..., None]),
        batch.queries("indices", indices),
        strict=True,
    )
    for q, cache, own_weights, own_indices in requests:
        table, lengths, ends = _OnePage.of(q, cache)
        own_indices[:, 0] = ascend_references.lightning_indexer(
            q, cache, own_weights[..., 0], table, lengths, sparse_count, cu_seqlens_q=ends, causal=bool(sparse_mode)
        )
    return indices, query.new_empty(0)


def _require_visible_entries_first(entries: Tensor, keys: int, block_size: int, causal: bool) -> None:
    """Declines a row whose result on a device is not that of the formula.

    The vendor's kernel stops at the first -1, and after as many entries as the query has visible blocks.
    """
    request = PagedRequest(slice(0, len(entries)), torch.tensor([0]), keys)
    visible = request.visible_counts(causal)[:, None]
    is_read = (entries >= 0).cummin(1).values & (torch.arange(entries.shape[1]) * block_size < visible)
    is_needed = (entries >= 0) & (entries * block_size < visible)
    require(not (is_needed & ~is_read).any(), "visible entries after -1, or after too many hidden entries")


@answers("npu_sparse_flash_attention", unsupported=_MASKING)
def npu_sparse_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_indices: Tensor,
    scale_value: float,
    *,
    block_table: Tensor | None = None,
    actual_seq_lengths_query: Tensor | None = None,
    actual_seq_lengths_kv: Tensor | None = None,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    sparse_block_size: int = 1,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = CAUSAL_FROM_BOTTOM_RIGHT,
    pre_tokens: int | None = _NO_LIMIT,
    next_tokens: int | None = _NO_LIMIT,
    attention_mode: int = 0,
    return_softmax_lse: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the output. With `return_softmax_lse`, each row's largest score and its sum follow, both 0 if empty."""
    require(attention_mode == _ABSORBED, f"attention_mode {attention_mode}")
    if query_rope is None or key_rope is None:
        raise ValueError(f"attention_mode {_ABSORBED} needs query_rope and key_rope")
    batch = _Batch(layout_query, actual_seq_lengths_query, layout_kv, actual_seq_lengths_kv, block_table)
    causal = bool(sparse_mode)
    out = torch.zeros_like(query, memory_format=torch.contiguous_format)
    statistics = torch.zeros((*query.shape[:-1], 2))
    requests = zip(
        batch.queries("query", query),
        batch.queries("query_rope", query_rope),
        batch.keys("key", key),
        batch.keys("key_rope", key_rope),
        batch.keys("value", value),
        batch.queries("sparse_indices", sparse_indices),
        batch.queries("out", out),
        batch.queries("statistics", statistics),
        strict=True,
    )
    for q, q_rope, cache, rope_cache, values, indices, own_out, own_statistics in requests:
        require(values.nan_to_num().equal(cache.nan_to_num()), "values that differ from the keys")
        # An entry past the last key is hidden, like any other that the query does not see.
        entries = indices[:, 0].long()
        _require_visible_entries_first(entries, cache.shape[1], sparse_block_size, causal)
        entries = entries.masked_fill(entries * sparse_block_size >= cache.shape[1], -1)
        table, lengths, ends = _OnePage.of(q, cache)
        tensors = (q, q_rope, cache, rope_cache, table, lengths, entries)
        ((_, problem),) = sparse_requests(
            *tensors, scale_value, cu_seqlens_q=ends, block_size=sparse_block_size, causal=causal
        )
        result, lse = solve(problem)
        peak = peak_scores(problem).nan_to_num(neginf=0)
        heads_first(own_out)[:] = result
        heads_first(own_statistics)[:] = torch.stack([peak, (lse - peak).exp()], -1)
    if not return_softmax_lse:
        return out, torch.empty(0), torch.empty(0)
    # The axis of the one KV head comes before that of the tokens.
    peaks, totals = statistics.unsqueeze(-4).unbind(-1)
    return out, peaks.contiguous(), totals.contiguous()
