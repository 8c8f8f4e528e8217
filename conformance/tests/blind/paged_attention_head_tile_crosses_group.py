"""Tiles of query heads are laid end to end, while their KV head is found as if each group began a new tile. It shows
with several KV heads and a group that exceeds 12 and is not a multiple of it: some query heads read their
neighbours' KV head.
"""

import torch
import triton
import triton.language as tl

OPERATOR = "paged_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/vllm-project/vllm/pull/40792"
HEADS, KEYS, COLUMNS = 12, 40, 96


@triton.jit
def load(X, rows, live, columns, width):
    mask = live[:, None] & (columns < width)[None, :]
    return tl.load(X + rows[:, None] * width + columns[None, :], mask=mask, other=0.0).to(tl.float32)


@triton.jit
def cached(X, slots, present, columns, width, step):
    at = slots[:, None] + tl.minimum(columns, width - 1)[None, :].to(tl.int64) * step
    return tl.load(X + at, mask=present[:, None] & (columns < width)[None, :], other=0.0).to(tl.float32)


@triton.jit(do_not_specialize=range(23))
def kernel(Q, K, V, Table, Lengths, Out, Lse, k_page, k_slot, k_head, k_step, v_page, v_slot, v_head,
           v_step, tasks, Hkv, group, D, Dv, page_size, max_pages, scale, BM: tl.constexpr,
           BN: tl.constexpr, BD: tl.constexpr, FAULTY: tl.constexpr):  # fmt: skip
    tiles, chunks = tl.cdiv(group, BM), tl.cdiv(Dv, BD)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        b, tile = task // chunks // (Hkv * tiles), task // chunks % (Hkv * tiles)
        kv, lane = tile // tiles, tl.arange(0, BM)
        if FAULTY:
            head = tile * tl.minimum(group, BM) + lane
            live = (lane < group) & (head < Hkv * group)
        else:
            head = kv * group + tile % tiles * BM + lane
            live = head < (kv + 1) * group
        rows = b * Hkv * group + head
        e, length = task % chunks * BD + tl.arange(0, BD), tl.load(Lengths + b).to(tl.int64)
        top = tl.full([BM], float("-inf"), tl.float32)
        total, acc = tl.zeros([BM], tl.float32), tl.zeros([BM, BD], tl.float32)
        for start in range(0, length, BN):
            j = start + tl.arange(0, BN)
            # Ascend touches the masked lanes of a gather too, so they repeat the last key.
            present, j = j < length, tl.minimum(j, length - 1)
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
        total = tl.where(total == 0, 1.0, total)
        out = (acc / total[:, None]).to(Out.dtype.element_ty)
        tl.store(Out + rows[:, None] * Dv + e[None, :], out, mask=live[:, None] & (e < Dv)[None, :])
        tl.store(Lse + rows, top + tl.log(total), mask=live & (task % chunks == 0))


def launch(q, k_cache, v_cache, block_table, kv_lengths, fault):
    (B, Hq, D), (_, page_size, Hkv, Dv) = q.shape, v_cache.shape
    out, lse = q.new_empty(B, Hq, Dv), q.new_empty(B, Hq, dtype=torch.float32)
    if tasks := B * Hkv * triton.cdiv(Hq // Hkv, HEADS) * triton.cdiv(Dv, COLUMNS):
        tensors = q.contiguous(), k_cache, v_cache, block_table.contiguous(), kv_lengths.contiguous(), out, lse
        sizes = *k_cache.stride(), *v_cache.stride(), tasks, Hkv, Hq // Hkv, D, Dv, page_size, block_table.shape[1]
        kernel[(min(tasks, 40),)](*tensors, *sizes, D**-0.5, HEADS, KEYS, COLUMNS, fault)
    return out, lse


def correct(q, k_cache, v_cache, block_table, kv_lengths):
    return launch(q, k_cache, v_cache, block_table, kv_lengths, False)


def faulty(q, k_cache, v_cache, block_table, kv_lengths):
    return launch(q, k_cache, v_cache, block_table, kv_lengths, True)
