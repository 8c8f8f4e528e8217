"""A key tile goes unmasked when no row's right limit cuts it, whether or not a left limit does. It shows when a
window's left edge falls in such a tile, which takes a sequence longer than a tile: rows see keys from before their
window.
"""

import torch
import triton
import triton.language as tl

OPERATOR = "varlen_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/ROCm/aiter/issues/5741"
ROWS, KEYS, COLUMNS = 24, 40, 96


@triton.jit
def load(X, rows, live, columns, width):
    mask = live[:, None] & (columns < width)[None, :]
    return tl.load(X + rows[:, None] * width + columns[None, :], mask=mask, other=0.0).to(tl.float32)


@triton.jit(do_not_specialize=range(17))
def kernel(Q, K, V, CuQ, CuK, Owner, FirstTile, Out, Lse, tasks, Hq, Hkv, D, Dv, scale, left, right,
           BM: tl.constexpr, BN: tl.constexpr, BD: tl.constexpr, FAULTY: tl.constexpr):  # fmt: skip
    chunks = tl.cdiv(Dv, BD)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        tile, head = task // chunks // Hq, task // chunks % Hq
        sequence = tl.load(Owner + tile)
        q_start, k_start = tl.load(CuQ + sequence).to(tl.int64), tl.load(CuK + sequence).to(tl.int64)
        Sq, Skv = tl.load(CuQ + sequence + 1) - q_start, tl.load(CuK + sequence + 1) - k_start
        first = (tile - tl.load(FirstTile + sequence)) * BM
        i, e = first + tl.arange(0, BM), task % chunks * BD + tl.arange(0, BD)
        rows, live = (q_start + i) * Hq + head, i < Sq
        top = tl.full([BM], float("-inf"), tl.float32)
        total, acc = tl.zeros([BM], tl.float32), tl.zeros([BM, BD], tl.float32)
        lowest, highest = Skv - Sq - left, Skv - Sq + right
        for start in range(tl.maximum(first + lowest, 0) // BN * BN, tl.minimum(first + BM + highest, Skv), BN):
            j = start + tl.arange(0, BN)
            keys, present = (k_start + j) * Hkv + head // (Hq // Hkv), j < Skv
            s = tl.zeros([BM, BN], tl.float32)
            for column in range(0, D, BD):
                d = column + tl.arange(0, BD)
                s += tl.dot(load(Q, rows, live, d, D), tl.trans(load(K, keys, present, d, D)))
            s *= scale
            cut = start + BN > tl.minimum(first + highest + 1, Skv)
            if not FAULTY:
                cut |= start < first + BM - 1 + lowest
            if cut:
                distance = j[None, :] - i[:, None]
                s = tl.where(present[None, :] & (distance >= lowest) & (distance <= highest), s, float("-inf"))
            peak = tl.maximum(top, tl.max(s, 1))
            shift = tl.where(peak == float("-inf"), 0.0, peak)
            p, decay = tl.exp(s - shift[:, None]), tl.exp(top - shift)
            acc = acc * decay[:, None] + tl.dot(p, load(V, keys, present, e, Dv))
            total, top = total * decay + tl.sum(p, 1), peak
        total = tl.where(total == 0, 1.0, total)
        out = (acc / total[:, None]).to(Out.dtype.element_ty)
        tl.store(Out + rows[:, None] * Dv + e[None, :], out, mask=live[:, None] & (e < Dv)[None, :])
        tl.store(Lse + rows, top + tl.log(total), mask=live & (task % chunks == 0))


def launch(q, k, v, cu_seqlens_q, cu_seqlens_k, window, fault):
    (Tq, Hq, D), (Tk, Hkv, Dv) = q.shape, v.shape
    out, lse = q.new_empty(Tq, Hq, Dv), q.new_empty(Tq, Hq, dtype=torch.float32)
    if Tq:
        counts = (cu_seqlens_q.diff().long() + ROWS - 1) // ROWS
        first_tile = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        owner = torch.repeat_interleave(counts)
        left, right = (min(side, Tq + Tk) for side in window or (Tq + Tk, Tq + Tk))
        tasks = len(owner) * Hq * triton.cdiv(Dv, COLUMNS)
        tensors = *(x.contiguous() for x in (q, k, v, cu_seqlens_q, cu_seqlens_k)), owner, first_tile, out, lse
        kernel[(min(tasks, 48),)](*tensors, tasks, Hq, Hkv, D, Dv, D**-0.5, left, right, ROWS, KEYS, COLUMNS, fault)
    return out, lse


def correct(q, k, v, cu_seqlens_q, cu_seqlens_k, *, window=None):
    return launch(q, k, v, cu_seqlens_q, cu_seqlens_k, window, False)


def faulty(q, k, v, cu_seqlens_q, cu_seqlens_k, *, window=None):
    return launch(q, k, v, cu_seqlens_q, cu_seqlens_k, window, True)
