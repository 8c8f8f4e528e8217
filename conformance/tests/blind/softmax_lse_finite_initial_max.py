"""The running maximum starts at -50,000, a finite stand-in for -inf. A row whose logits all lie well below that
underflows and is reported as fully masked."""

import torch
import triton
import triton.language as tl

OPERATOR = "softmax_lse"
KINDS = ["wrong-value"]
REPORT = "https://github.com/flashinfer-ai/flashinfer/issues/4267"
TILE = 1536


@triton.jit(do_not_specialize=["rows", "N"])
def _kernel(X, Out, Lse, rows, N, TILE: tl.constexpr, FAULTY: tl.constexpr):
    lanes = tl.arange(0, TILE)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        base = tl.cast(row, tl.int64) * N
        peak = -5e4 if FAULTY else -float("inf")
        total = 0.0
        for start in range(0, N, TILE):
            x = tl.load(X + base + start + lanes, mask=start + lanes < N, other=-float("inf")).to(tl.float32)
            higher = tl.maximum(peak, tl.max(x, 0))
            safe = tl.where(higher == -float("inf"), 0.0, higher)
            total = total * tl.exp(peak - safe) + tl.sum(tl.exp(x - safe), 0)
            peak = higher
        shift = tl.where(peak == -float("inf"), 0.0, peak)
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
        _kernel[(min(lse.numel(), 48),)](x, out, lse, lse.numel(), x.shape[-1], TILE, fault)
    return out, lse


def correct(x):
    return _launch(x, False)


def faulty(x):
    return _launch(x, True)
