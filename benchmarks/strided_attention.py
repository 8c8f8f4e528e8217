"""A flash attention as users write one: every size and stride is an argument, and Triton specialises on each."""

import torch
import triton
import triton.language as tl

ROWS = 32
KEYS = 32


@triton.jit
def _kernel(
    q, k, v, out, lse, scale, heads, group, queries, keys, width, value_width,
    q_batch, q_head, q_step, q_column, k_batch, k_head, k_step, k_column, v_batch, v_head, v_step, v_column,
    CAUSAL: tl.constexpr, DIAGONAL: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr,
    D: tl.constexpr, DV: tl.constexpr,
):  # fmt: skip
    tiles = tl.cdiv(queries, ROWS)
    job = tl.program_id(0).to(tl.int64)
    batch = job // tiles // heads
    head = job // tiles % heads
    rows = job % tiles * ROWS + tl.arange(0, ROWS)
    columns = tl.arange(0, D).to(tl.int64)
    value_columns = tl.arange(0, DV).to(tl.int64)
    q += batch * q_batch + head * q_head
    k += batch * k_batch + head // group * k_head
    v += batch * v_batch + head // group * v_head

    has_query = (rows < queries)[:, None] & (columns < width)[None, :]
    query = tl.load(q + rows[:, None] * q_step + columns[None, :] * q_column, has_query, other=0)
    peak = tl.full([ROWS], -float("inf"), tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    sums = tl.zeros([ROWS, DV], tl.float32)
    for first in range(0, keys, KEYS):
        steps = first + tl.arange(0, KEYS).to(tl.int64)
        has_key = (steps < keys)[:, None] & (columns < width)[None, :]
        has_value = (steps < keys)[:, None] & (value_columns < value_width)[None, :]
        key = tl.load(k + steps[:, None] * k_step + columns[None, :] * k_column, has_key, other=0)
        value = tl.load(v + steps[:, None] * v_step + value_columns[None, :] * v_column, has_value, other=0)
        scores = tl.where((steps < keys)[None, :], tl.dot(query, tl.trans(key)) * scale, -float("inf"))
        if CAUSAL:
            scores = tl.where(steps[None, :] <= rows[:, None] + keys - queries + DIAGONAL, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shift = tl.where(new_peak == -float("inf"), 0.0, new_peak)
        weights = tl.exp(scores - shift[:, None])
        fade = tl.exp(peak - shift)
        sums = sums * fade[:, None] + tl.dot(weights.to(value.dtype), value)
        total = total * fade + tl.sum(weights, 1)
        peak = new_peak

    places = (batch * heads + head) * queries + rows
    has_result = (rows < queries)[:, None] & (value_columns < value_width)[None, :]
    result = sums / tl.where(total == 0, 1.0, total)[:, None]
    tl.store(out + places[:, None] * value_width + value_columns[None, :], result, has_result)
    tl.store(lse + places, peak + tl.log(total), rows < queries)


def _block(size):
    return max(triton.next_power_of_2(size), 16)


def _attend(q, k, v, scale, causal, diagonal):
    if not (q.ndim == k.ndim == v.ndim == 4 and q.dtype == k.dtype == v.dtype):
        raise ValueError("q, k and v must have four axes and one dtype")
    batch, heads, queries, width = q.shape
    if k.shape[:3] != v.shape[:3] or (k.shape[0], k.shape[3]) != (batch, width) or heads % k.shape[1]:
        raise ValueError("the shapes of q, k and v do not agree")
    out = q.new_empty(batch, heads, queries, v.shape[3])
    lse = q.new_empty(batch, heads, queries, dtype=torch.float32)
    if lse.numel():
        sizes = heads, heads // k.shape[1], queries, k.shape[2], width, v.shape[3]
        _kernel[(batch * heads * triton.cdiv(queries, ROWS),)](
            q, k, v, out, lse, width**-0.5 if scale is None else scale, *sizes, *q.stride(), *k.stride(), *v.stride(),
            CAUSAL=causal, DIAGONAL=diagonal, ROWS=ROWS, KEYS=KEYS, D=_block(width), DV=_block(v.shape[3]),
        )  # fmt: skip
    return out, lse


def correct(q, k, v, *, scale, causal):
    return _attend(q, k, v, scale, causal, diagonal=0)


def faulty(q, k, v, *, scale, causal):
    """Each query also sees the key after its own."""
    return _attend(q, k, v, scale, causal, diagonal=1)


correct.only = faulty.only = "D=1..128 Dv=1..128 B=0..64 Hq=1..64"
