"""The keys are split three ways, and both split 0 and the first split with a visible key count the sink. It shows
with sinks and a window that hides all of split 0, which makes them different splits.
"""

import torch
import triton
import triton.language as tl

OPERATOR = "paged_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/ROCm/rocm-libraries/issues/12227"
HEADS, KEYS, COLUMNS = 6, 24, 112
SPLITS = 3


@triton.jit
def load(X, rows, live, columns, width):
    mask = live[:, None] & (columns < width)[None, :]
    return tl.load(X + rows[:, None] * width + columns[None, :], mask=mask, other=0.0).to(tl.float32)


@triton.jit
def cached(X, slots, present, columns, width, step):
    at = slots[:, None] + tl.minimum(columns, width - 1)[None, :].to(tl.int64) * step
    return tl.load(X + at, mask=present[:, None] & (columns < width)[None, :], other=0.0).to(tl.float32)


@triton.jit(do_not_specialize=range(27))
def kernel(Q, K, V, Table, Lengths, Out, Lse, k_page, k_slot, k_head, k_step, v_page, v_slot, v_head,
           v_step, tasks, Hkv, group, D, Dv, page_size, max_pages, scale, Sinks, B, splits, left,
           BM: tl.constexpr, BN: tl.constexpr, BD: tl.constexpr, FAULTY: tl.constexpr):  # fmt: skip
    tiles, chunks = tl.cdiv(group, BM), tl.cdiv(Dv, BD)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        b, kv = task // chunks // tiles // Hkv % B, task // chunks // tiles % Hkv
        member = task // chunks % tiles * BM + tl.arange(0, BM)
        rows, live = (b * Hkv + kv) * group + member, member < group
        split = task // chunks // tiles // Hkv // B
        e, length = task % chunks * BD + tl.arange(0, BD), tl.load(Lengths + b).to(tl.int64)
        span, oldest = tl.cdiv(length, splits * BN) * BN, tl.maximum(length - 1 - left, 0)
        begin, end = tl.maximum(split * span, oldest), tl.minimum((split + 1) * span, length)
        has_sink = split == 0
        if FAULTY:
            has_sink |= (begin < end) & (begin == oldest)
        top = tl.load(Sinks + kv * group + member, mask=live & has_sink, other=float("-inf"))
        total, acc = tl.where(top == float("-inf"), 0.0, 1.0), tl.zeros([BM, BD], tl.float32)
        for start in range(begin, end, BN):
            j = start + tl.arange(0, BN)
            # Ascend touches the masked lanes of a gather too, so they repeat the last key.
            present, j = j < end, tl.minimum(j, end - 1)
            page = tl.load(Table + b * max_pages + j // page_size).to(tl.int64)
            k_at = page * k_page + j % page_size * k_slot + kv * k_head
            v_at = page * v_page + j % page_size * v_slot + kv * v_head
            s = tl.zeros([BM, BN], tl.float32)
            for column in range(0, D, BD):
                d = column + tl.arange(0, BD)
                s += tl.dot(load(Q, rows, live, d, D), tl.trans(cached(K, k_at, present, d, D, k_step)))
            s = tl.where(present[None, :], s * scale, float("-inf"))
            peak = tl.maximum(top, tl.max(s, 1))
            shift = tl.where(peak == float("-inf"), 0.0, peak)
            p, decay = tl.exp(s - shift[:, None]), tl.exp(top - shift)
            acc = acc * decay[:, None] + tl.dot(p, cached(V, v_at, present, e, Dv, v_step))
            total, top = total * decay + tl.sum(p, 1), peak
        parts = split * B * Hkv * group + rows
        total = tl.where(total == 0, 1.0, total)
        out = (acc / total[:, None]).to(Out.dtype.element_ty)
        tl.store(Out + parts[:, None] * Dv + e[None, :], out, mask=live[:, None] & (e < Dv)[None, :])
        tl.store(Lse + parts, top + tl.log(total), mask=live & (task % chunks == 0))


def launch(q, k_cache, v_cache, block_table, kv_lengths, window, sinks, fault):
    (B, Hq, D), (_, page_size, Hkv, Dv) = q.shape, v_cache.shape
    outs, lses = (q.new_empty(SPLITS, B, Hq, *tail, dtype=torch.float32) for tail in ([Dv], []))
    if tasks := SPLITS * B * Hkv * triton.cdiv(Hq // Hkv, HEADS) * triton.cdiv(Dv, COLUMNS):
        room = page_size * block_table.shape[1]
        left = room if window is None else min(window[0], room)
        sinks = lses.new_full((Hq,), -torch.inf) if sinks is None else sinks.contiguous()
        tensors = q.contiguous(), k_cache, v_cache, block_table.contiguous(), kv_lengths.contiguous(), outs, lses
        sizes = *k_cache.stride(), *v_cache.stride(), tasks, Hkv, Hq // Hkv, D, Dv, page_size, block_table.shape[1]
        kernel[(min(tasks, 40),)](*tensors, *sizes, D**-0.5, sinks, B, SPLITS, left, HEADS, KEYS, COLUMNS, fault)
    weights = lses.softmax(0).masked_fill(lses == -torch.inf, 0)
    return (weights[..., None] * outs).sum(0).to(q.dtype), lses.logsumexp(0)


def correct(q, k_cache, v_cache, block_table, kv_lengths, *, window=None, sinks=None):
    return launch(q, k_cache, v_cache, block_table, kv_lengths, window, sinks, False)


def faulty(q, k_cache, v_cache, block_table, kv_lengths, *, window=None, sinks=None):
    return launch(q, k_cache, v_cache, block_table, kv_lengths, window, sinks, True)
