"""Computes exp(x - lse), so the log of the sum is rounded at the magnitude of the row's maximum before it is used.
Shows on rows whose top logits are close to each other and far from zero, such as randn - 1e6."""

import torch
import triton
import triton.language as tl

OPERATOR = "softmax_lse"
KINDS = ["reduced-precision"]
REPORT = "https://github.com/pytorch/pytorch/pull/38945"
TILE = 768


@triton.jit(do_not_specialize=["rows", "N"])
def _kernel(X, Out, Lse, rows, N, TILE: tl.constexpr, FAULTY: tl.constexpr):
    lanes = tl.arange(0, TILE)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        base = tl.cast(row, tl.int64) * N
        peak = -float("inf")
        total = 0.0
        for start in range(0, N, TILE):
            x = tl.load(X + base + start + lanes, mask=start + lanes < N, other=-float("inf")).to(tl.float32)
            higher = tl.maximum(peak, tl.max(x, 0))
            safe = tl.where(higher == -float("inf"), 0.0, higher)
            total = total * tl.exp(peak - safe) + tl.sum(tl.exp(x - safe), 0)
            peak = higher
        shift = tl.where(peak == -float("inf"), 0.0, peak)
        tl.store(Lse + row, shift + tl.log(total))
        divisor = tl.where(total == 0, 1.0, total)
        for start in range(0, N, TILE):
            x = tl.load(X + base + start + lanes, mask=start + lanes < N, other=-float("inf")).to(tl.float32)
            if FAULTY:
                p = tl.exp(x - (shift + tl.log(divisor)))
            else:
                p = tl.exp(x - shift) / divisor
            tl.store(Out + base + start + lanes, p.to(Out.dtype.element_ty), mask=start + lanes < N)


def _launch(x, fault):
    x = x.contiguous()
    out = x.new_empty(x.shape)
    lse = x.new_full((*x.shape[:-1], 1), -torch.inf, dtype=torch.float32)
    if x.numel():
        _kernel[(min(lse.numel(), 40),)](x, out, lse, lse.numel(), x.shape[-1], TILE, fault)
    return out, lse


def correct(x):
    return _launch(x, False)


def faulty(x):
    return _launch(x, True)
