"""`npu_fusion_attention` and its gradient."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ascend_conformance._torch_npu_cpu.attention_args import (
    UNLIMITED,
    Scoring,
    masked_problem,
    peak_scores,
    spans,
    unpacked,
)
from ascend_conformance._torch_npu_cpu.registry import UnsupportedArgument, answers
from ascend_references.internal import Problem, from_bnsd, qkv_to_bnsd, solve, solve_backward, to_bnsd

_LARGEST = torch.finfo(torch.float32).max
# The vendor repeats each row's statistics this many times, along a last axis.
_STATISTICS_WIDTH = 8
_DROPOUT = UnsupportedArgument("keep_prob", when=lambda keep_prob: keep_prob != 1, feature="dropout")
_Ends = Sequence[int] | None


def _problems(
    inputs: Sequence[Tensor], heads: int, layout: str, query_ends: _Ends, key_ends: _Ends, scoring: Scoring
) -> list[Problem]:
    """Makes one problem for a padded batch, or one for each sequence of a packed batch."""
    q, k, v = inputs
    if layout != "TND":
        q, k, v = qkv_to_bnsd(q, k, v, layout, heads)
        return [masked_problem(q, k, v, scoring)]
    if query_ends is None or key_ends is None:
        raise ValueError("TND needs actual_seq_qlen and actual_seq_kvlen")
    problems = []
    for rows, keys in zip(spans(query_ends), spans(key_ends), strict=True):
        problems.append(masked_problem(unpacked(q, rows), unpacked(k, keys), unpacked(v, keys), scoring))
    return problems


def _joined(parts: Sequence[Tensor], layout: str) -> Tensor:
    """Joins the BNSD results of the problems into one tensor in the caller's layout."""
    if layout != "TND":
        return from_bnsd(parts[0], layout).contiguous()
    return torch.cat([part[0].transpose(0, 1) for part in parts])


def _joined_statistics(parts: Sequence[Tensor], layout: str, softmax_layout: str) -> Tensor:
    """Joins the statistics of the problems. Unless TND is asked for, each sequence keeps its heads outermost."""
    if layout != "TND":
        return _joined(parts, "BNSD")
    if softmax_layout == "TND":
        return _joined(parts, "TND")
    return torch.cat([part.reshape(-1, part.shape[1], _STATISTICS_WIDTH) for part in parts])


def _statistics(problem: Problem, lse: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the largest score of each row, and the row's sum of exponentials relative to that score."""
    peak = peak_scores(problem).clamp(min=-_LARGEST)
    total = (lse - peak).exp().masked_fill(lse == -torch.inf, _LARGEST)
    return _repeated(peak), _repeated(total)


def _repeated(statistic: Tensor) -> Tensor:
    return statistic.detach().float()[..., None].expand(*statistic.shape, _STATISTICS_WIDTH)


@answers(
    "npu_fusion_attention",
    unsupported=[
        UnsupportedArgument("padding_mask"),
        UnsupportedArgument("prefix"),
        _DROPOUT,
        UnsupportedArgument("dropout_mask"),
    ],
)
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
) -> tuple[Tensor | int, ...]:
    """Returns the output, two statistics of the softmax, and four placeholders for the state of dropout."""
    layout = input_layout.upper()
    # pse is added before the scaling.
    bias = None if pse is None else pse.double() * scale
    scoring = Scoring(scale, atten_mask, sparse_mode, pre_tockens, next_tockens, sinks=sink, bias=bias)
    outs = []
    peaks = []
    totals = []
    for problem in _problems((query, key, value), head_num, layout, actual_seq_qlen, actual_seq_kvlen, scoring):
        out, lse = solve(problem)
        peak, total = _statistics(problem, lse)
        outs.append(out)
        peaks.append(peak)
        totals.append(total)
    softmax_max = _joined_statistics(peaks, layout, softmax_layout)
    softmax_sum = _joined_statistics(totals, layout, softmax_layout)
    return _joined(outs, layout).to(query.dtype), softmax_max, softmax_sum, query.new_empty(0), 0, 0, 0


@answers(
    "npu_fusion_attention_grad",
    unsupported=[_DROPOUT],
    ignored=["inner_precise", "seed", "offset", "numels", "gen_mask_parallel", "sync", "softmax_in"],
)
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
    """Returns the gradients of the query, the key and the value, and two empty ones for `pse` and `sink`."""
    layout = input_layout.upper()
    scoring = Scoring(scale_value, atten_mask, sparse_mode, pre_tockens, next_tockens)
    problems = _problems((query, key, value), head_num, layout, actual_seq_qlen, actual_seq_kvlen, scoring)
    lse = softmax_max[..., 0].double() + softmax_sum[..., 0].double().log()
    gradients = []
    if layout == "TND":
        for problem, rows in zip(problems, spans(actual_seq_qlen or ())):
            if softmax_layout == "TND":
                sequence_lse = unpacked(lse, rows)
            else:
                sequence_lse = lse[rows].reshape(1, head_num, rows.stop - rows.start)
            gradients.append(solve_backward(problem, unpacked(dy, rows), unpacked(attention_in, rows), sequence_lse))
    else:
        grad_out = to_bnsd("dy", dy, layout, head_num)
        out = to_bnsd("attention_in", attention_in, layout, head_num)
        gradients.append(solve_backward(problems[0], grad_out, out, lse))
    joined = [_joined(parts, layout).to(query.dtype) for parts in zip(*gradients)]
    return *joined, query.new_empty(0), query.new_empty(0)
