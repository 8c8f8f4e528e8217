"""The denominator is carried from tile to tile in the input's dtype. Shows on fp16 and bf16 rows, most of all on
long flat ones, where the sum outgrows what a tile adds to it."""

import torch
import triton
import triton.language as tl

OPERATOR = "softmax_lse"
KINDS = ["reduced-precision"]
REPORT = "https://github.com/huggingface/candle/issues/3727"
TILE = 320


@triton.jit(do_not_specialize=["rows", "N"])
def _kernel(X, Out, Lse, rows, N, TILE: tl.constexpr, FAULTY: tl.constexpr):
    lanes = tl.arange(0, TILE)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        base = tl.cast(row, tl.int64) * N
        peak = -float("inf")
        for start in range(0, N, TILE):
            x = tl.load(X + base + start + lanes, mask=start + lanes < N, other=-float("inf")).to(tl.float32)
            peak = tl.maximum(peak, tl.max(x, 0))
        shift = tl.where(peak == -float("inf"), 0.0, peak)
        total = 0.0
        for start in range(0, N, TILE):
            x = tl.load(X + base + start + lanes, mask=start + lanes < N, other=-float("inf")).to(tl.float32)
            total += tl.sum(tl.exp(x - shift), 0)
            if FAULTY:
                total = total.to(X.dtype.element_ty).to(tl.float32)
        tl.store(Lse + row, shift + tl.log(total))
        for start in range(0, N, TILE):
            x = tl.load(X + base + start + lanes, mask=start + lanes < N, other=-float("inf")).to(tl.float32)
            p = tl.exp(x - shift) / tl.where(total == 0, 1.0, total)
            tl.store(Out + base + start + lanes, p.to(Out.dtype.element_ty), mask=start + lanes < N)


def _launch(x, fault):
    x = x.contiguous()
    out = x.new_empty(x.shape)
    lse = x.new_full((*x.shape[:-1], 1), -torch.inf, dtype=torch.float32)
    if x.numel():
        _kernel[(min(lse.numel(), 24),)](x, out, lse, lse.numel(), x.shape[-1], TILE, fault)
    return out, lse


def correct(x):
    return _launch(x, False)


def faulty(x):
    return _launch(x, True)
