"""`npu_fused_infer_attention_score`. Quantisation, rope, shared prefixes and left padding are refused."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ascend_conformance._torch_npu_cpu.attention_args import (
    UNLIMITED,
    WHOLE_MASK,
    Scoring,
    masked_problem,
    spans,
    unpacked,
)
from ascend_conformance._torch_npu_cpu.registry import UnsupportedArgument, answers
from ascend_references.internal import solve, to_bnsd

_Lengths = Sequence[int] | None
# For a single query, the vendor's kernel gives this score to a key that the mask hides.
_HIDDEN_SCORE = -1e12


def _requests(name: str, tensor: Tensor, layout: str, heads: int, lengths: _Lengths) -> list[Tensor]:
    """Returns a BNSD view for each request. Lengths are cumulative only in TND. Elsewhere, a single one serves all."""
    if layout == "TND":
        return [unpacked(tensor, span) for span in spans([len(tensor)] if lengths is None else lengths)]
    padded = to_bnsd(name, tensor, layout, heads)
    limits = [padded.shape[2]] if lengths is None else list(lengths)
    if len(limits) == 1:
        limits *= len(padded)
    return [padded[request : request + 1, :, : limits[request]] for request in range(len(padded))]


def _paged(cache: Tensor, heads: int, table: Tensor, lengths: Sequence[int]) -> list[Tensor]:
    """Gathers the tokens of each request from a paged cache, as BNSD."""
    if cache.ndim == 4:
        slots = cache.transpose(1, 2)
    else:
        slots = cache.view(*cache.shape[:2], heads, -1)
    page_size = slots.shape[1]
    requests = []
    for pages, length in zip(table, lengths):
        positions = torch.arange(length)
        tokens = slots[pages[positions // page_size].long(), positions % page_size]
        requests.append(unpacked(tokens, slice(None)))
    return requests


def _average_if_all_hidden(out: Tensor, lse: Tensor, v: Tensor, mask: Tensor) -> None:
    """Overwrites one request's results if its mask hides every key. All scores are then equal, so V is averaged."""
    keys = v.shape[2]
    if keys and mask[..., :keys].all():
        group = out.shape[1] // v.shape[1]
        out[:] = v.double().mean(2, keepdim=True).repeat_interleave(group, 1)
        lse[:] = _HIDDEN_SCORE


def _mask_of_request(mask: Tensor | None, request: int) -> Tensor | None:
    if mask is not None and mask.ndim > 2 and len(mask) > 1:
        return mask[request]
    return mask


@answers(
    "npu_fused_infer_attention_score",
    unsupported=[UnsupportedArgument("input_layout", when=lambda layout: "_" in layout, feature="layout {}")],
    ignored=["antiquant_mode", "key_antiquant_mode", "value_antiquant_mode"],
)
def npu_fused_infer_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    atten_mask: Tensor | None = None,
    actual_seq_lengths: _Lengths = None,
    actual_seq_lengths_kv: _Lengths = None,
    block_table: Tensor | None = None,
    num_heads: int = 1,
    scale: float = 1.0,
    pre_tokens: int = UNLIMITED,
    next_tokens: int = UNLIMITED,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 0,
    block_size: int = 0,
    softmax_lse_flag: bool = False,
    **others: object,
) -> tuple[Tensor, Tensor]:
    """Returns the output, and the LSE if `softmax_lse_flag` is set."""
    layout = input_layout
    kv_heads = num_key_value_heads or num_heads
    if block_table is None:
        keys = _requests("key", key, layout, kv_heads, actual_seq_lengths_kv)
        values = _requests("value", value, layout, kv_heads, actual_seq_lengths_kv)
    elif actual_seq_lengths_kv is None:
        raise ValueError("block_table needs actual_seq_lengths_kv")
    else:
        keys = _paged(key, kv_heads, block_table, actual_seq_lengths_kv)
        values = _paged(value, kv_heads, block_table, actual_seq_lengths_kv)
    queries = _requests("query", query, layout, num_heads, actual_seq_lengths)

    heads_in_last_axis = query.shape[-1] // queries[0].shape[3]
    out = query.new_zeros(*query.shape[:-1], heads_in_last_axis * values[0].shape[3])
    if layout == "TND":
        lse_layout = "TND"
        lse = torch.full((*query.shape[:2], 1), -torch.inf)
        is_decode = False
    else:
        lse_layout = "BNSD"
        batch, heads, query_length, _ = to_bnsd("query", query, layout, num_heads).shape
        lse = torch.full((batch, heads, query_length, 1), -torch.inf)
        is_decode = query_length == 1
    if is_decode:
        # The sparse modes are ignored, and a mask has a row for each request.
        if atten_mask is None or sparse_mode > WHOLE_MASK:
            atten_mask = None
        else:
            atten_mask = atten_mask.reshape(-1, 1, 1, atten_mask.shape[-1])
        sparse_mode = WHOLE_MASK

    outs = _requests("out", out, layout, num_heads, actual_seq_lengths)
    lses = _requests("lse", lse, lse_layout, num_heads, actual_seq_lengths)
    for request, (q, k, v) in enumerate(zip(queries, keys, values)):
        mask = _mask_of_request(atten_mask, request)
        scoring = Scoring(scale, mask, sparse_mode, pre_tokens, next_tokens)
        request_out, request_lse = solve(masked_problem(q, k, v, scoring))
        outs[request][:] = request_out
        lses[request][..., 0] = request_lse
        if is_decode and mask is not None:
            _average_if_all_hidden(outs[request], lses[request], v, mask)
    if not softmax_lse_flag:
        return out, lse.new_empty(0)
    lse_of_empty_row = torch.finfo(torch.float32).min if is_decode else torch.inf
    return out, lse.masked_fill(lse == -torch.inf, lse_of_empty_row)
