"""The first pass splits the window's keys and writes nothing for an empty split, but the merge decides which splits
are empty from the whole length. It shows when a short window leaves a split empty that the length would not, and
unwritten scratch is merged in.
"""

import torch
import triton
import triton.language as tl

OPERATOR = "paged_attention"
KINDS = ["undefined-value"]
REPORT = "https://github.com/vllm-project/vllm/pull/47188"
HEADS, KEYS, COLUMNS = 14, 48, 80
SPLITS = 5


@triton.jit
def load(X, rows, live, columns, width):
    mask = live[:, None] & (columns < width)[None, :]
    # Ascend touches the masked lanes of a gather too, so they stay inside the tensor.
    at = tl.where(live, rows, 0)[:, None] * width + tl.minimum(columns, width - 1)[None, :]
    return tl.load(X + at, mask=mask, other=0.0).to(tl.float32)


@triton.jit
def cached(X, slots, present, columns, width, step):
    at = slots[:, None] + tl.minimum(columns, width - 1)[None, :].to(tl.int64) * step
    return tl.load(X + at, mask=present[:, None] & (columns < width)[None, :], other=0.0).to(tl.float32)


@triton.jit(do_not_specialize=range(26))
def kernel(Q, K, V, Table, Lengths, Out, Lse, k_page, k_slot, k_head, k_step, v_page, v_slot, v_head,
           v_step, tasks, Hkv, group, D, Dv, page_size, max_pages, scale, B, splits, left,
           BM: tl.constexpr, BN: tl.constexpr, BD: tl.constexpr):  # fmt: skip
    tiles, chunks = tl.cdiv(group, BM), tl.cdiv(Dv, BD)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        b, kv = task // chunks // tiles // Hkv % B, task // chunks // tiles % Hkv
        member = task // chunks % tiles * BM + tl.arange(0, BM)
        rows, live = (b * Hkv + kv) * group + member, member < group
        split = task // chunks // tiles // Hkv // B
        e, length = task % chunks * BD + tl.arange(0, BD), tl.load(Lengths + b).to(tl.int64)
        seen = tl.minimum(length, left + 1)
        begin = length - seen + split * tl.cdiv(seen, splits)
        end = tl.minimum(begin + tl.cdiv(seen, splits), length)
        live &= begin < end
        top = tl.full([BM], float("-inf"), tl.float32)
        total, acc = tl.zeros([BM], tl.float32), tl.zeros([BM, BD], tl.float32)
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


@triton.jit(do_not_specialize=range(9))
def merge(Lengths, Outs, Lses, Out, Lse, tasks, Hq, Dv, left, SPLITS: tl.constexpr, BD: tl.constexpr,
          FAULTY: tl.constexpr):  # fmt: skip
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        seen, split = tl.load(Lengths + task // Hq).to(tl.int64), tl.arange(0, SPLITS).to(tl.int64)
        if not FAULTY:
            seen = tl.minimum(seen, left + 1)
        parts, written = split * tasks + task, split * tl.cdiv(seen, SPLITS) < seen
        lses = tl.load(Lses + parts, mask=written, other=float("-inf"))
        top = tl.max(lses, 0)
        weights = tl.exp(lses - tl.where(seen > 0, top, 0.0))
        total = tl.where(seen > 0, tl.sum(weights, 0), 1.0)
        tl.store(Lse + task, top + tl.log(total))
        for column in range(0, Dv, BD):
            e = column + tl.arange(0, BD)
            out = tl.sum(weights[:, None] * load(Outs, parts, written, e, Dv), 0) / total
            tl.store(Out + task * Dv + e, out.to(Out.dtype.element_ty), mask=e < Dv)


def launch(q, k_cache, v_cache, block_table, kv_lengths, window, fault):
    (B, Hq, D), (_, page_size, Hkv, Dv) = q.shape, v_cache.shape
    out, lse = q.new_empty(B, Hq, Dv), q.new_empty(B, Hq, dtype=torch.float32)
    if tasks := SPLITS * B * Hkv * triton.cdiv(Hq // Hkv, HEADS) * triton.cdiv(Dv, COLUMNS):
        outs, lses = (q.new_empty(SPLITS, B, Hq, *tail, dtype=torch.float32) for tail in ([Dv], []))
        room = page_size * block_table.shape[1]
        left = room if window is None else min(window[0], room)
        tensors = q.contiguous(), k_cache, v_cache, block_table.contiguous(), kv_lengths.contiguous(), outs, lses
        sizes = *k_cache.stride(), *v_cache.stride(), tasks, Hkv, Hq // Hkv, D, Dv, page_size, block_table.shape[1]
        kernel[(min(tasks, 40),)](*tensors, *sizes, D**-0.5, B, SPLITS, left, HEADS, KEYS, COLUMNS)
        merge[(min(B * Hq, 40),)](*tensors[4:], out, lse, B * Hq, Hq, Dv, left, SPLITS, COLUMNS, fault)
    return out, lse


def correct(q, k_cache, v_cache, block_table, kv_lengths, *, window=None):
    return launch(q, k_cache, v_cache, block_table, kv_lengths, window, False)


def faulty(q, k_cache, v_cache, block_table, kv_lengths, *, window=None):
    return launch(q, k_cache, v_cache, block_table, kv_lengths, window, True)
