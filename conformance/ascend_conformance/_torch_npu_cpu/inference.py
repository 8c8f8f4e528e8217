"""`npu_fused_infer_attention_score` and its `_v2`. Quantisation, shared prefixes and left padding are refused."""

import torch
from torch import Tensor

from ascend_conformance._torch_npu_cpu.attention_args import (
    UNLIMITED,
    WHOLE_MASK,
    Lengths,
    Scoring,
    key_views,
    masked_problem,
    request_views,
)
from ascend_conformance._torch_npu_cpu.registry import UnsupportedArgument, answers, require
from ascend_references.internal import solve, to_bnsd

# For a single query, the vendor's kernel gives this score to a key that the mask hides.
_HIDDEN_SCORE = -1e12
# In a layout with two parts, the first is that of the inputs and the second that of the output.
_LAYOUTS = ("BSH", "BSND", "BNSD", "TND", "BNSD_BSND", "BSH_NBSD", "BSND_NBSD", "BNSD_NBSD", "TND_NTD")
_OTHER_LAYOUT = UnsupportedArgument("input_layout", when=lambda layout: layout not in _LAYOUTS, feature="layout {}")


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


def _with_rope(parts: list[Tensor], rope_parts: list[Tensor]) -> list[Tensor]:
    """Appends the rope columns to each request's queries or keys."""
    return [torch.cat(pair, -1) for pair in zip(parts, rope_parts, strict=True)]


def _in_output_layout(out: Tensor, input_layout: str, heads: int) -> Tensor:
    """Moves the axes of the output, if `input_layout` names a layout of its own for it."""
    source, _, target = input_layout.partition("_")
    if not target:
        return out
    if source == "BSH":
        out = out.unflatten(2, (heads, -1))
        source = "BSND"
    return out.permute([source.index(axis) for axis in target]).contiguous()


@answers(
    "npu_fused_infer_attention_score",
    unsupported=[_OTHER_LAYOUT],
    ignored=["antiquant_mode", "key_antiquant_mode", "value_antiquant_mode"],
)
def npu_fused_infer_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    atten_mask: Tensor | None = None,
    actual_seq_lengths: Lengths = None,
    actual_seq_lengths_kv: Lengths = None,
    block_table: Tensor | None = None,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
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
    layout, _, _ = input_layout.partition("_")
    kv_heads = num_key_value_heads or num_heads
    key_form = (layout, kv_heads, actual_seq_lengths_kv, block_table)
    keys = key_views("key", key, *key_form)
    values = key_views("value", value, *key_form)
    queries = request_views("query", query, layout, num_heads, actual_seq_lengths)
    heads_in_last_axis = query.shape[-1] // queries[0].shape[3]
    if query_rope is not None and key_rope is not None:
        queries = _with_rope(queries, request_views("query_rope", query_rope, layout, num_heads, actual_seq_lengths))
        keys = _with_rope(keys, key_views("key_rope", key_rope, *key_form))
    elif query_rope is not None or key_rope is not None:
        raise ValueError("query_rope and key_rope go together")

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

    require(len(keys) >= len(queries), "fewer lengths of keys than requests")
    outs = request_views("out", out, layout, num_heads, actual_seq_lengths)
    lses = request_views("lse", lse, lse_layout, num_heads, actual_seq_lengths)
    for request, (q, k, v) in enumerate(zip(queries, keys, values)):
        mask = _mask_of_request(atten_mask, request)
        scoring = Scoring(scale, mask, sparse_mode, pre_tokens, next_tokens)
        request_out, request_lse = solve(masked_problem(q, k, v, scoring))
        outs[request][:] = request_out
        lses[request][..., 0] = request_lse
        if is_decode and mask is not None:
            _average_if_all_hidden(outs[request], lses[request], v, mask)
    out = _in_output_layout(out, input_layout, num_heads)
    if not softmax_lse_flag:
        return out, lse.new_empty(0)
    lse_of_empty_row = torch.finfo(torch.float32).min if is_decode else torch.inf
    return out, lse.masked_fill(lse == -torch.inf, lse_of_empty_row)


@answers(
    "npu_fused_infer_attention_score_v2",
    unsupported=[_OTHER_LAYOUT],
    ignored=["query_quant_mode", "key_quant_mode", "value_quant_mode"],
)
def npu_fused_infer_attention_score_v2(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    atten_mask: Tensor | None = None,
    actual_seq_qlen: Lengths = None,
    actual_seq_kvlen: Lengths = None,
    block_table: Tensor | None = None,
    num_query_heads: int = 1,
    num_key_value_heads: int = 0,
    softmax_scale: float = 1.0,
    pre_tokens: int = UNLIMITED,
    next_tokens: int = UNLIMITED,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
    block_size: int = 0,
    inner_precise: int = 0,
    return_softmax_lse: bool = False,
    **others: object,
) -> tuple[Tensor, Tensor]:
    """Returns the same as the first version, whose parameters have other names."""
    return npu_fused_infer_attention_score(
        query,
        key,
        value,
        query_rope=query_rope,
        key_rope=key_rope,
        atten_mask=atten_mask,
        actual_seq_lengths=actual_seq_qlen,
        actual_seq_lengths_kv=actual_seq_kvlen,
        block_table=block_table,
        num_heads=num_query_heads,
        num_key_value_heads=num_key_value_heads,
        scale=softmax_scale,
        pre_tokens=pre_tokens,
        next_tokens=next_tokens,
        input_layout=input_layout,
        sparse_mode=sparse_mode,
        softmax_lse_flag=return_softmax_lse,
    )
