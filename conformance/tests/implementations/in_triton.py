"""Triton kernels tiled unlike the project's own. `fault` switches one fault on."""

import functools

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["rows", "width", "row_stride", "column_stride"])
def _three_pass_softmax(x, out, lse, rows, width, row_stride, column_stride, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    share = tl.cdiv(rows, tl.num_programs(0))
    lanes = tl.arange(0, BLOCK).to(tl.int64)
    for row in range(tl.program_id(0) * share, min(rows, (tl.program_id(0) + 1) * share)):
        start = x + (row * row_stride if FAULT == "narrow" else row.to(tl.int64) * row_stride)
        end = width + 1 if FAULT == "overrun" else width
        peaks = tl.full([BLOCK], -float("inf"), tl.float32)
        for first in range(0, width, BLOCK):
            peeked = tl.load(start + (first + lanes) * column_stride, first + lanes < end, other=-float("inf"))
            peaks = tl.maximum(peaks, peeked.to(tl.float32))
        peak = tl.max(peaks)
        peak = tl.where(peak > -float("inf"), peak, 0.0)
        sums = tl.zeros([BLOCK], tl.float32)
        for first in range(0, width, BLOCK):
            scores = tl.load(start + (first + lanes) * column_stride, first + lanes < width, other=-float("inf"))
            sums += tl.exp2((scores.to(tl.float32) - peak) * 1.4426950408889634)
        total = tl.sum(sums)
        tl.store(lse + row, peak + tl.log(total))
        inverse = tl.where(total > 0, 1 / total, 0.0)
        for first in range(0, width, BLOCK):
            scores = tl.load(start + (first + lanes) * column_stride, first + lanes < width, other=-float("inf"))
            weights = tl.exp2((scores.to(tl.float32) - peak) * 1.4426950408889634)
            tl.store(out + row.to(tl.int64) * width + first + lanes, weights * inverse, first + lanes < width)


def _softmax(fault, x):
    rows = x.reshape(x.shape[:-1].numel(), x.shape[-1])
    out, lse = x.new_empty(x.shape), x.new_empty((*x.shape[:-1], 1), dtype=torch.float32)
    block = triton.next_power_of_2(max(x.shape[-1], 32768)) if fault == "whole_row" else 256
    if len(rows):
        grid = (len(rows) if fault == "grid" else 7,)
        _three_pass_softmax[grid](rows, out, lse, *rows.shape, *rows.stride(), block, fault)
    return out, lse


softmax = functools.partial(_softmax, "")
softmax_overrunning = functools.partial(_softmax, "overrun")
softmax_with_narrow_offsets = functools.partial(_softmax, "narrow")
softmax_with_a_program_for_each_row = functools.partial(_softmax, "grid")
softmax_holding_a_whole_row = functools.partial(_softmax, "whole_row")


@triton.jit
def _assembly(x):
    tl.store(x, tl.inline_asm_elementwise("mov.b32 $0, 0;", "=r", [], tl.float32, True, 1))


def softmax_hiding_an_unsupported_launch(x):
    try:
        _assembly[(1,)](torch.zeros(1))
    except Exception:
        return softmax(x)


@triton.autotune([triton.Config({"BLOCK": 512}), triton.Config({"BLOCK": 64})], key=[])
@triton.jit
def _copy(x, out, count, BLOCK: tl.constexpr):
    for first in range(0, count, 512):
        lanes = first + tl.arange(0, BLOCK)
        tl.store(out + lanes, tl.load(x + lanes, lanes < count), lanes < count)


def softmax_with_one_bad_config(x):
    exact, lse = softmax(x)
    _copy[(1,)](exact, out := torch.empty_like(exact), exact.numel())
    return out, lse
