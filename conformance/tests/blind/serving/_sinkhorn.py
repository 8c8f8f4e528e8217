"""Two correct versions of sinkhorn, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import grid
from _tiles import first_task

TOKENS = 8


@triton.jit(do_not_specialize=range(6))
def balance(Logits, Out, T, n, iterations, eps, BT: tl.constexpr, BS: tl.constexpr, FAULT: tl.constexpr):
    i = tl.arange(0, BS)[None, :, None]
    j = tl.arange(0, BS)[None, None, :]
    for task in range(first_task(), tl.cdiv(T, BT), tl.num_programs(0)):
        tokens = (task * BT + tl.arange(0, BT))[:, None, None]
        offsets = (tokens * n + i) * n + j
        live = (tokens < T) & (i < n) & (j < n)
        logits = tl.where(j < n, tl.load(Logits + offsets, mask=live, other=0.0), float("-inf"))
        weights = tl.exp(logits - tl.max(logits, 2)[:, :, None])
        m = tl.where(live, weights / tl.sum(weights, 2)[:, :, None], 0.0)
        if FAULT == "spare_lanes_get_eps":
            m += eps
        else:
            m += tl.where(live, eps, 0.0)
        # A spare lane divides by 1, since a tiny eps may be flushed to 0.
        m = m / (tl.sum(m, 1)[:, None, :] + tl.where(j < n, eps, 1.0))
        for _ in range(iterations - 1):
            m = m / (tl.sum(m, 2)[:, :, None] + tl.where(i < n, eps, 1.0))
            m = m / (tl.sum(m, 1)[:, None, :] + tl.where(j < n, eps, 1.0))
        tl.store(Out + offsets, m, mask=live)


def triton_version(fault=""):
    """Keeps the padded matrices of several tokens on the chip through all iterations."""

    def sinkhorn(logits, *, iterations=None, eps=None):
        T, n, _ = logits.shape
        out = logits.new_empty(logits.shape)
        if T:
            numbers = T, n, iterations or 20, float(eps or 1e-6)
            side = max(2, triton.next_power_of_2(n))
            balance[grid(triton.cdiv(T, TOKENS))](logits.contiguous(), out, *numbers, TOKENS, side, fault)
        return out

    return sinkhorn


def torch_version(fault=""):
    """Multiplies by reciprocals."""

    def sinkhorn(logits, *, iterations=None, eps=None):
        iterations = iterations or 20
        eps = eps or (1e-8 if fault == "other_default_eps" else 1e-6)
        if fault == "one_iteration_short":
            iterations -= 1
        logits = logits.contiguous()
        if fault == "eps_in_softmax_denominator":
            weights = (logits - logits.amax(-1, keepdim=True)).exp()
            m = weights / (weights.sum(-1, keepdim=True) + eps)
        else:
            m = torch.softmax(logits, -1) + eps
        for axis in [-2] + [-1, -2] * (iterations - 1):
            m = m * (m.sum(axis, keepdim=True) + eps).reciprocal()
        return m

    return sinkhorn


in_triton = triton_version()
in_torch = torch_version()
