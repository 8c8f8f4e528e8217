"""Each lane keeps its own running maximum and sum, and rescales by exp(-inf + inf) while it has seen only -inf.
Shows as NaN on rows longer than one tile that have a -inf in the first tile; shorter rows need no rescaling."""

import torch
import triton
import triton.language as tl

OPERATOR = "softmax_lse"
KINDS = ["wrong-value"]
REPORT = "https://github.com/flagos-ai/FlagGems/pull/330"
TILE = 1152


@triton.jit(do_not_specialize=["rows", "N"])
def _kernel(X, Out, Lse, rows, N, TILE: tl.constexpr, FAULTY: tl.constexpr):
    lanes = tl.arange(0, TILE)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        base = tl.cast(row, tl.int64) * N
        peaks = tl.load(X + base + lanes, mask=lanes < N, other=-float("inf")).to(tl.float32)
        sums = tl.where(peaks == -float("inf"), 0.0, 1.0)
        for start in range(TILE, N, TILE):
            x = tl.load(X + base + start + lanes, mask=start + lanes < N, other=-float("inf")).to(tl.float32)
            higher = tl.maximum(peaks, x)
            safe = higher if FAULTY else tl.where(higher == -float("inf"), 0.0, higher)
            sums = sums * tl.exp(peaks - safe) + tl.exp(x - safe)
            peaks = higher
        peak = tl.max(peaks, 0)
        shift = tl.where(peak == -float("inf"), 0.0, peak)
        total = tl.sum(sums * tl.exp(peaks - shift), 0)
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
        _kernel[(min(lse.numel(), 20),)](x, out, lse, lse.numel(), x.shape[-1], TILE, fault)
    return out, lse


def correct(x):
    return _launch(x, False)


def faulty(x):
    return _launch(x, True)
