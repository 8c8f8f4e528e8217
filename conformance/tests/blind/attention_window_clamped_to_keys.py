"""A side of the window is cut down to Skv, as if that meant no limit. It shows where Sq exceeds Skv by 2 or more and
the window is wider than Skv: rows far from the keys lose some that they should see.
"""

import torch
import triton
import triton.language as tl

OPERATOR = "attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/Dao-AILab/flash-attention/issues/895"
ROWS, KEYS, COLUMNS = 40, 56, 72


@triton.jit
def load(X, rows, live, columns, width):
    mask = live[:, None] & (columns < width)[None, :]
    return tl.load(X + rows[:, None] * width + columns[None, :], mask=mask, other=0.0).to(tl.float32)


@triton.jit(do_not_specialize=range(14))
def kernel(Q, K, V, Out, Lse, tasks, group, Sq, Skv, D, Dv, scale, lowest, highest, BM: tl.constexpr,
           BN: tl.constexpr, BD: tl.constexpr):  # fmt: skip
    tiles, chunks = tl.cdiv(Sq, BM), tl.cdiv(Dv, BD)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        head, i = task // chunks // tiles, task // chunks % tiles * BM + tl.arange(0, BM)
        rows, live, e = head * Sq + i, i < Sq, task % chunks * BD + tl.arange(0, BD)
        top = tl.full([BM], float("-inf"), tl.float32)
        total, acc = tl.zeros([BM], tl.float32), tl.zeros([BM, BD], tl.float32)
        for start in range(0, Skv, BN):
            j = start + tl.arange(0, BN)
            keys, present = head // group * Skv + j, j < Skv
            s = tl.zeros([BM, BN], tl.float32)
            for column in range(0, D, BD):
                d = column + tl.arange(0, BD)
                s += tl.dot(load(Q, rows, live, d, D), tl.trans(load(K, keys, present, d, D)))
            distance = j[None, :] - i[:, None]
            s = tl.where(present[None, :] & (distance >= lowest) & (distance <= highest), s * scale, float("-inf"))
            peak = tl.maximum(top, tl.max(s, 1))
            shift = tl.where(peak == float("-inf"), 0.0, peak)
            p, decay = tl.exp(s - shift[:, None]), tl.exp(top - shift)
            acc = acc * decay[:, None] + tl.dot(p, load(V, keys, present, e, Dv))
            total, top = total * decay + tl.sum(p, 1), peak
        total = tl.where(total == 0, 1.0, total)
        out = (acc / total[:, None]).to(Out.dtype.element_ty)
        tl.store(Out + rows[:, None] * Dv + e[None, :], out, mask=live[:, None] & (e < Dv)[None, :])
        tl.store(Lse + rows, top + tl.log(total), mask=live & (task % chunks == 0))


def launch(q, k, v, align, window, fault):
    (B, Hq, Sq, D), (_, Hkv, Skv, Dv) = q.shape, v.shape
    out, lse = q.new_empty(B, Hq, Sq, Dv), q.new_empty(B, Hq, Sq, dtype=torch.float32)
    delta, limit = Skv - Sq if align == "bottom_right" else 0, Skv if fault else Sq + Skv
    left, right = (Sq + Skv, Sq + Skv) if window is None else (min(side, limit) for side in window)
    if tasks := B * Hq * triton.cdiv(Sq, ROWS) * triton.cdiv(Dv, COLUMNS):
        tensors = q.contiguous(), k.contiguous(), v.contiguous(), out, lse
        sizes = tasks, Hq // Hkv, Sq, Skv, D, Dv
        kernel[(min(tasks, 40),)](*tensors, *sizes, D**-0.5, delta - left, delta + right, ROWS, KEYS, COLUMNS)
    return out, lse


def correct(q, k, v, *, align="bottom_right", window=None):
    return launch(q, k, v, align, window, False)


def faulty(q, k, v, *, align="bottom_right", window=None):
    return launch(q, k, v, align, window, True)
