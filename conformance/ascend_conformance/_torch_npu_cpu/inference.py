"""`npu_fused_infer_attention_score`. Quantisation, rope, shared prefixes and left padding are refused."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ascend_conformance._torch_npu_cpu.attention_args import (
    UNLIMITED,
    Sparsity,
    masked_problem,
    refuse,
    spans,
    unpacked,
)
from ascend_references.blocks import solve, to_bnsd

_Lengths = Sequence[int] | None
# For a single query, the vendor's kernel gives this score to a key that the mask hides.
_HIDDEN_SCORE = -1e12


def _requests(name: str, tensor: Tensor, layout: str, heads: int, lengths: _Lengths) -> list[Tensor]:
    """BNSD views, one for each request. Lengths are cumulative only in TND; elsewhere one of them serves all."""
    if layout == "TND":
        return [unpacked(tensor, span) for span in spans([len(tensor)] if lengths is None else lengths)]
    padded = to_bnsd(name, tensor, layout, heads)
    limits = [padded.shape[2]] if lengths is None else list(lengths)
    return [padded[b : b + 1, :, : limits[b if len(limits) > 1 else 0]] for b in range(len(padded))]


def _paged(cache: Tensor, heads: int, table: Tensor, lengths: Sequence[int]) -> list[Tensor]:
    slots = cache.transpose(1, 2) if cache.ndim == 4 else cache.view(*cache.shape[:2], heads, -1)
    positions = (torch.arange(length) for length in lengths)
    tokens = (slots[pages[at // slots.shape[1]].long(), at % slots.shape[1]] for pages, at in zip(table, positions))
    return [unpacked(request, slice(None)) for request in tokens]


def _average_if_all_hidden(out: Tensor, lse: Tensor, v: Tensor, mask: Tensor) -> None:
    """Overwrites one request's results if its mask hides every key. All scores are then equal, so V is averaged."""
    keys = v.shape[2]
    if keys and mask[..., :keys].all():
        group = out.shape[1] // v.shape[1]
        out[:] = v.double().mean(2, keepdim=True).repeat_interleave(group, 1)
        lse[:] = _HIDDEN_SCORE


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
    lacking = {name: given for name, given in others.items() if not name.endswith("antiquant_mode")}
    refuse("npu_fused_infer_attention_score", lacking | {f"layout {input_layout}": "_" in input_layout})
    layout, kv_heads = input_layout, num_key_value_heads or num_heads
    if block_table is None:
        keys, values = (_requests("key", x, layout, kv_heads, actual_seq_lengths_kv) for x in (key, value))
    elif actual_seq_lengths_kv is None:
        raise ValueError("block_table needs actual_seq_lengths_kv")
    else:
        keys, values = (_paged(x, kv_heads, block_table, actual_seq_lengths_kv) for x in (key, value))
    queries = _requests("query", query, layout, num_heads, actual_seq_lengths)
    out = query.new_zeros(*query.shape[:-1], query.shape[-1] // queries[0].shape[3] * values[0].shape[3])
    rows = query.shape[:2] if layout == "TND" else to_bnsd("query", query, layout, num_heads).shape[:3]
    lse, sparsity = torch.full((*rows, 1), -torch.inf), Sparsity(sparse_mode, pre_tokens, next_tokens)
    if is_decode := layout != "TND" and rows[2] == 1:
        # The sparse modes are ignored, and a mask has a row for each request.
        atten_mask = (
            None if atten_mask is None or sparse_mode > 1 else atten_mask.reshape(-1, 1, 1, atten_mask.shape[-1])
        )
        sparsity = sparsity._replace(mode=1)
    outs = _requests("out", out, layout, num_heads, actual_seq_lengths)
    lses = _requests("lse", lse, layout if layout == "TND" else "BNSD", num_heads, actual_seq_lengths)
    for request, inputs in enumerate(zip(queries, keys, values)):
        mask = (
            atten_mask[request]
            if atten_mask is not None and atten_mask.ndim > 2 and len(atten_mask) > 1
            else atten_mask
        )
        outs[request][:], lses[request][..., 0] = solve(masked_problem(inputs, scale, mask, sparsity))
        if is_decode and mask is not None:
            _average_if_all_hidden(outs[request], lses[request], inputs[2], mask)
    lse = lse.masked_fill(lse == -torch.inf, torch.finfo(torch.float32).min if is_decode else torch.inf)
    return out, lse if softmax_lse_flag else lse.new_empty(0)
