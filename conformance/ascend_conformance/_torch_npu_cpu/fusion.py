"""`npu_fusion_attention` and its gradient. Dropout, prefixes and padding masks are refused."""

from collections.abc import Sequence
from typing import Any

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
from ascend_references.blocks import Problem, from_bnsd, qkv_to_bnsd, solve, solve_backward, to_bnsd

_LARGEST = torch.finfo(torch.float32).max
_Ends = Sequence[int] | None


def _problems(
    inputs: Sequence[Tensor], heads: int, layout: str, ends: tuple[_Ends, _Ends], *rules: Any, **options: Any
) -> list[Problem]:
    q, k, v = inputs
    if layout != "TND":
        return [masked_problem(qkv_to_bnsd(q, k, v, layout, heads), *rules, **options)]
    if ends[0] is None or ends[1] is None:
        raise ValueError("TND needs actual_seq_qlen and actual_seq_kvlen")
    pairs = zip(spans(ends[0]), spans(ends[1]), strict=True)
    return [
        masked_problem((unpacked(q, rows), unpacked(k, keys), unpacked(v, keys)), *rules, **options)
        for rows, keys in pairs
    ]


def _joined(parts: Sequence[Tensor], layout: str, head_major: bool = False) -> Tensor:
    if layout != "TND":
        return from_bnsd(parts[0], layout).contiguous()
    return torch.cat([part.reshape(-1, *part.shape[1::2]) if head_major else part[0].transpose(0, 1) for part in parts])


def _statistics(problem: Problem, lse: Tensor) -> tuple[Tensor, Tensor]:
    peak = torch.full_like(lse, -_LARGEST)
    for rows, _, block in problem.blocks() if problem.k.shape[2] else ():
        peak[rows] = block.with_sinks(block.scores(block.products())).amax(-1).clamp(min=-_LARGEST)
    total = (lse - peak).exp().masked_fill(lse == -torch.inf, _LARGEST)
    peak, total = (x.detach().float()[..., None].expand(*x.shape, 8) for x in (peak, total))
    return peak, total


def npu_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tockens: int = UNLIMITED,
    next_tockens: int = UNLIMITED,
    inner_precise: int = 0,
    prefix: _Ends = None,
    actual_seq_qlen: _Ends = None,
    actual_seq_kvlen: _Ends = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
    softmax_layout: str = "",
    sink: Tensor | None = None,
    dropout_mask: Tensor | None = None,
    seed: int = 0,
    offset: int = 0,
    **others: object,
) -> tuple[Any, ...]:
    lacking = {"padding_mask": padding_mask, "prefix": prefix, "dropout": keep_prob != 1, "dropout_mask": dropout_mask}
    refuse("npu_fusion_attention", lacking | others)
    layout, rules = input_layout.upper(), (scale, atten_mask, Sparsity(sparse_mode, pre_tockens, next_tockens))
    # pse is added before the scaling.
    options = {"sinks": sink, "bias": None if pse is None else pse.double() * scale}
    problems = _problems((query, key, value), head_num, layout, (actual_seq_qlen, actual_seq_kvlen), *rules, **options)
    outs, lses = zip(*map(solve, problems))
    form = layout if layout == "TND" else "BNSD", softmax_layout != "TND"
    peak, total = (_joined(parts, *form) for parts in zip(*map(_statistics, problems, lses)))
    return _joined(outs, layout).to(query.dtype), peak, total, query.new_empty(0), 0, 0, 0


def npu_fusion_attention_grad(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dy: Tensor,
    head_num: int,
    input_layout: str,
    *,
    softmax_max: Tensor,
    softmax_sum: Tensor,
    attention_in: Tensor,
    atten_mask: Tensor | None = None,
    scale_value: float = 1.0,
    keep_prob: float = 1.0,
    pre_tockens: int = UNLIMITED,
    next_tockens: int = UNLIMITED,
    actual_seq_qlen: _Ends = None,
    actual_seq_kvlen: _Ends = None,
    sparse_mode: int = 0,
    softmax_layout: str = "",
    **others: object,
) -> tuple[Tensor, ...]:
    harmless = "inner_precise", "seed", "offset", "numels", "gen_mask_parallel", "sync", "softmax_in"
    refuse(
        "npu_fusion_attention_grad",
        {"dropout": keep_prob != 1} | {n: x for n, x in others.items() if n not in harmless},
    )
    layout, rules = input_layout.upper(), (scale_value, atten_mask, Sparsity(sparse_mode, pre_tockens, next_tockens))
    problems = _problems((query, key, value), head_num, layout, (actual_seq_qlen, actual_seq_kvlen), *rules)
    lse = softmax_max[..., 0].double() + softmax_sum[..., 0].double().log()
    if layout == "TND":
        given = [
            (
                unpacked(dy, rows),
                unpacked(attention_in, rows),
                unpacked(lse, rows)
                if softmax_layout == "TND"
                else lse[rows].reshape(1, head_num, rows.stop - rows.start),
            )
            for rows in spans(actual_seq_qlen or ())
        ]
    else:
        given = [(to_bnsd("dy", dy, layout, head_num), to_bnsd("attention_in", attention_in, layout, head_num), lse)]
    gradients = zip(*(solve_backward(problem, *own) for problem, own in zip(problems, given)))
    return *(_joined(parts, layout).to(query.dtype) for parts in gradients), query.new_empty(0), query.new_empty(0)
