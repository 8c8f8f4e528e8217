"""The scratch for the row sums of grad_out * out is padded to whole tiles and read in whole tiles, but its padding
is never written. Where Sq is not a multiple of 24 and that memory holds NaN or inf, a weight of 0 does not cancel it
and dk becomes NaN.
"""

import torch
import triton
import triton.language as tl

OPERATOR = "attention_backward"
KINDS = ["undefined-value"]
REPORT = "https://github.com/tile-ai/tilelang/pull/2461"
ROWS, KEYS, COLUMNS = 24, 56, 72


@triton.jit
def load(X, rows, live, columns, width):
    mask = live[:, None] & (columns < width)[None, :]
    return tl.load(X + rows[:, None] * width + columns[None, :], mask=mask, other=0.0).to(tl.float32)


@triton.jit
def store(X, rows, live, columns, width, x):
    mask = live[:, None] & (columns < width)[None, :]
    tl.store(X + rows[:, None] * width + columns[None, :], x.to(X.dtype.element_ty), mask=mask)


@triton.jit
def products(A, rows, live, B, keys, present, width, BM: tl.constexpr, BN: tl.constexpr, BD: tl.constexpr):
    s = tl.zeros([BM, BN], tl.float32)
    for column in range(0, width, BD):
        d = column + tl.arange(0, BD)
        s += tl.dot(load(A, rows, live, d, width), tl.trans(load(B, keys, present, d, width)))
    return s


@triton.jit(do_not_specialize=range(6))
def row_sums(G, Out, Delta, tasks, Sq, Dv, BM: tl.constexpr, BD: tl.constexpr, FAULTY: tl.constexpr):
    tiles = tl.cdiv(Sq, BM)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        i = task % tiles * BM + tl.arange(0, BM)
        rows, live, delta = task // tiles * Sq + i, i < Sq, tl.zeros([BM], tl.float32)
        for column in range(0, Dv, BD):
            e = column + tl.arange(0, BD)
            delta += tl.sum(load(G, rows, live, e, Dv) * load(Out, rows, live, e, Dv), 1)
        tl.store(Delta + task * BM + tl.arange(0, BM), delta, mask=live if FAULTY else None)


@triton.jit(do_not_specialize=range(16))
def gradients(G, Q, K, V, Lse, Delta, DQ, DK, DV, tasks, group, Sq, Skv, D, Dv, scale, BM: tl.constexpr,
              BN: tl.constexpr, BD: tl.constexpr):  # fmt: skip
    row_tiles, key_tiles, chunks = tl.cdiv(Sq, BM), tl.cdiv(Skv, BN), tl.cdiv(tl.maximum(D, Dv), BD)
    # A task owns some columns of one KV head and its query heads, so dq needs no atomics.
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        kv, e = task // chunks, task % chunks * BD + tl.arange(0, BD)
        for key_tile in range(key_tiles):
            j = key_tile * BN + tl.arange(0, BN)
            keys, present = kv * Skv + j, j < Skv
            dk, dv = tl.zeros([BN, BD], tl.float32), tl.zeros([BN, BD], tl.float32)
            for tile in range(kv * group * row_tiles, (kv + 1) * group * row_tiles):
                i = tile % row_tiles * BM + tl.arange(0, BM)
                rows, live = tile // row_tiles * Sq + i, i < Sq
                s = products(Q, rows, live, K, keys, present, D, BM, BN, BD) * scale
                s -= tl.load(Lse + rows, mask=live, other=0.0)[:, None]
                p = tl.exp(tl.where(live[:, None] & present[None, :], s, float("-inf")))
                delta = tl.load(Delta + tile * BM + tl.arange(0, BM))
                ds = p * (products(G, rows, live, V, keys, present, Dv, BM, BN, BD) - delta[:, None]) * scale
                dk += tl.dot(tl.trans(ds), load(Q, rows, live, e, D))
                dv += tl.dot(tl.trans(p), load(G, rows, live, e, Dv))
                store(DQ, rows, live, e, D, load(DQ, rows, live, e, D) + tl.dot(ds, load(K, keys, present, e, D)))
            store(DK, keys, present, e, D, dk)
            store(DV, keys, present, e, Dv, dv)


def launch(grad_out, q, k, v, out, lse, fault):
    (B, Hq, Sq, D), (_, Hkv, Skv, Dv) = q.shape, v.shape
    dq, dk, dv = q.new_zeros(q.shape, dtype=torch.float32), k.new_zeros(k.shape), v.new_zeros(v.shape)
    if B and Sq and Skv:
        inputs = [x.contiguous() for x in (grad_out, q, k, v, lse)]
        tiles, tasks = B * Hq * triton.cdiv(Sq, ROWS), B * Hkv * triton.cdiv(max(D, Dv), COLUMNS)
        delta = lse.new_empty(tiles, ROWS)
        row_sums[(min(tiles, 24),)](inputs[0], out.contiguous(), delta, tiles, Sq, Dv, ROWS, COLUMNS, fault)
        sizes = tasks, Hq // Hkv, Sq, Skv, D, Dv
        gradients[(min(tasks, 24),)](*inputs, delta, dq, dk, dv, *sizes, D**-0.5, ROWS, KEYS, COLUMNS)
    return dq.to(q.dtype), dk, dv


def correct(grad_out, q, k, v, out, lse):
    return launch(grad_out, q, k, v, out, lse, False)


def faulty(grad_out, q, k, v, out, lse):
    return launch(grad_out, q, k, v, out, lse, True)
