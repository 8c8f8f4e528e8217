"""An ordinary flash attention with a program for each tile of queries. `attention_with_FAULT` has that one fault."""

import functools

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["heads", "group", "queries", "keys", "width"])
def _flash(q, k, v, out, lse, k_batch, scale, tasks, heads, group, queries, keys, width, FAULT: tl.constexpr):
    TILE: tl.constexpr = 512 if FAULT == "huge_tiles" else 32
    lanes, columns = tl.arange(0, TILE), tl.arange(0, 32)[None, :]
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        head = task // tl.cdiv(queries, TILE)
        rows = task % tl.cdiv(queries, TILE) * TILE + lanes
        own = (head * queries + rows[:, None]) * width + columns
        live = (rows[:, None] < queries) & (columns < width)
        query = tl.load(q + own, live, other=0)
        batch = head // heads if FAULT == "narrow_offsets" else (head // heads).to(tl.int64)
        peak, total = tl.full([TILE], -float("inf"), tl.float32), tl.zeros([TILE], tl.float32)
        sums = tl.zeros([TILE, 32], tl.float32)
        for first in range(0, keys, TILE):
            at = (head % heads // group * keys + first + lanes[:, None]) * width + columns
            present = (first + lanes[:, None] < keys) & (columns < width)
            key = tl.load(k + batch * k_batch + at, present, other=0)
            if FAULT == "unmasked_values":
                present = (first + lanes[:, None] <= keys) & (columns < width)
            value = tl.load(v + head // heads * (heads // group) * keys * width + at, present, other=0)
            scores = tl.where(first + lanes[None, :] < keys, tl.dot(query, tl.trans(key)) * scale, -float("inf"))
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            weights, fade = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
            total = total * fade + tl.sum(weights, 1)
            sums = sums * fade[:, None] + tl.dot(weights.to(value.dtype), value)
            peak = new_peak
        tl.store(out + own, sums / tl.maximum(total, 1.0)[:, None], live)
        owner = head // group * group if FAULT == "shared_lse" else head
        tl.store(lse + owner * queries + rows, peak + tl.log(total), rows < queries)


def attention(q, k, v, fault=""):
    out, lse = q.new_empty(q.shape), q.new_empty(q.shape[:3], dtype=torch.float32)
    batch, heads, queries, width = q.shape
    k = k if k[:1].is_contiguous() else k.contiguous()
    if tasks := batch * heads * triton.cdiv(queries, 512 if fault == "huge_tiles" else 32):
        grid = (tasks if fault == "a_program_for_each_tile" else min(tasks, 20),)
        sizes = tasks, heads, heads // k.shape[1], queries, k.shape[2], width
        _flash[grid](q.contiguous(), k, v.contiguous(), out, lse, k.stride(0), width**-0.5, *sizes, FAULT=fault)
    return out, lse


attention.only = "D=1..32 Dv=D"


def __getattr__(name):
    if not name.startswith("attention_with_"):
        raise AttributeError(name)
    faulty = functools.partial(attention, fault=name.removeprefix("attention_with_"))
    faulty.only = attention.only
    return faulty
