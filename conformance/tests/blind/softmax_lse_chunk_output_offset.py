"""With one program for each row, the launcher splits the rows into launches of 65,535, and advances `out` by one
element a row, as it does `lse`. Shows with more than 65,535 rows and N > 1."""

import torch
import triton
import triton.language as tl

OPERATOR = "softmax_lse"
KINDS = ["unwritten-result", "wrong-value"]
REPORT = "https://github.com/pytorch/pytorch/pull/52713"
TILE = 448
MAX_PROGRAMS = 65535


@triton.jit(do_not_specialize=["N"])
def _kernel(X, Out, Lse, N, TILE: tl.constexpr):
    lanes = tl.arange(0, TILE)
    row = tl.program_id(0)
    base = row.to(tl.int64) * N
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
    for start in range(0, N, TILE):
        x = tl.load(X + base + start + lanes, mask=start + lanes < N, other=-float("inf")).to(tl.float32)
        p = tl.exp(x - shift) / tl.where(total == 0, 1.0, total)
        tl.store(Out + base + start + lanes, p.to(Out.dtype.element_ty), mask=start + lanes < N)


def _launch(x, fault):
    x = x.contiguous()
    out = x.new_empty(x.shape)
    lse = x.new_full((*x.shape[:-1], 1), -torch.inf, dtype=torch.float32)
    rows, n = lse.numel(), x.shape[-1]
    for first in range(0, rows if n else 0, MAX_PROGRAMS):
        target = out.view(-1)[first if fault else first * n :]
        grid = (min(rows - first, MAX_PROGRAMS),)
        _kernel[grid](x.view(-1)[first * n :], target, lse.view(-1)[first:], n, TILE)
    return out, lse


def correct(x):
    return _launch(x, False)


def faulty(x):
    return _launch(x, True)
