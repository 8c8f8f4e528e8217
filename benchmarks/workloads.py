"""Ordinary Triton kernels for timing the simulator. Each workload takes a scale and returns a launch and a check."""

import torch
import triton
import triton.language as tl


@triton.jit
def _softmax(x, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * width + columns
    row = tl.load(x + offsets, columns < width, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + offsets, weights / tl.sum(weights, 0), columns < width)


def softmax(scale):
    x = torch.randn(128 * scale, 1000)
    out = torch.empty_like(x)
    return lambda: _softmax[(len(x),)](x, out, 1000, BLOCK=1024), out, x.softmax(-1)


@triton.jit
def _gather(table, indices, out, count, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    for row in range(tl.program_id(0), count, tl.num_programs(0)):
        index = tl.load(indices + row)
        values = tl.zeros([BLOCK], tl.float32)
        if index >= 0:
            values = tl.load(table + index * width + columns, columns < width)
        tl.store(out + row * width + columns, values, columns < width)


def gather(scale):
    table, indices = torch.randn(500, 120), torch.randint(500, (1000 * scale,), dtype=torch.int32)
    out = torch.empty(len(indices), 120)
    return lambda: _gather[(40,)](table, indices, out, len(indices), 120, BLOCK=128), out, table[indices]


@triton.jit
def _reverse(values, lengths, out, steps, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    sequence = tl.program_id(0)
    step = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    length = tl.load(lengths + sequence)
    source = tl.where(step < length, length - 1 - step, step)
    start = sequence * steps * WIDTH + tl.arange(0, WIDTH)[None, :]
    live = (step < steps)[:, None]
    tl.store(out + start + step[:, None] * WIDTH, tl.load(values + start + source[:, None] * WIDTH, live), live)


def reverse(scale):
    values = torch.randn(16 * scale, 200, 128)
    lengths, out = torch.randint(201, (len(values),), dtype=torch.int32), torch.empty_like(values)
    expected = torch.stack([torch.cat([row[:n].flip(0), row[n:]]) for row, n in zip(values, lengths)])
    return lambda: _reverse[(len(values), 25)](values, lengths, out, 200, WIDTH=128, BLOCK=8), out, expected


@triton.jit
def _attend(queries, keys, values, visible, peak, total, sums):
    scores = tl.where(visible, tl.dot(queries, tl.trans(keys)) * 0.125, -float("inf"))
    new_peak = tl.maximum(peak, tl.max(scores, 1))
    weights = tl.exp(scores - new_peak[:, None])
    fade = tl.exp(peak - new_peak)
    return new_peak, total * fade + tl.sum(weights, 1), sums * fade[:, None] + tl.dot(weights.to(tl.float16), values)


@triton.jit
def _flash(q, k, v, out, length, D: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr):
    head = tl.program_id(1) * length * D + tl.arange(0, D)[None, :]
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    queries = tl.load(q + head + rows[:, None] * D)
    peak, total = tl.full([ROWS], -float("inf"), tl.float32), tl.zeros([ROWS], tl.float32)
    sums = tl.zeros([ROWS, D], tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * ROWS, KEYS):
        columns = first + tl.arange(0, KEYS)
        keys = tl.load(k + head + columns[:, None] * D)
        values = tl.load(v + head + columns[:, None] * D)
        peak, total, sums = _attend(queries, keys, values, columns[None, :] <= rows[:, None], peak, total, sums)
    tl.store(out + head + rows[:, None] * D, (sums / total[:, None]).to(tl.float16))


def flash_attention(scale):
    q, k, v = torch.randn(3, 4 * scale, 256, 64).half()
    out = torch.empty_like(q)
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    return lambda: _flash[(16, len(q))](q, k, v, out, 256, D=64, ROWS=16, KEYS=32), out, expected


@triton.jit
def _paged(q, k, v, table, lengths, out, pages, HEADS: tl.constexpr, D: tl.constexpr, PAGE: tl.constexpr):
    request = tl.program_id(0)
    columns, slots = tl.arange(0, D)[None, :], tl.arange(0, PAGE)
    own = (request * HEADS + tl.arange(0, HEADS)[:, None]) * D + columns
    queries, length = tl.load(q + own), tl.load(lengths + request)
    peak, total = tl.full([HEADS], -float("inf"), tl.float32), tl.zeros([HEADS], tl.float32)
    sums = tl.zeros([HEADS, D], tl.float32)
    for page in range(tl.cdiv(length, PAGE)):
        start = tl.load(table + request * pages + page) * PAGE * D
        live = page * PAGE + slots < length
        keys = tl.load(k + start + slots[:, None] * D + columns, live[:, None], other=0)
        values = tl.load(v + start + slots[:, None] * D + columns, live[:, None], other=0)
        peak, total, sums = _attend(queries, keys, values, live[None, :], peak, total, sums)
    tl.store(out + own, (sums / total[:, None]).to(tl.float16))


def paged_decode(scale):
    batch = 8 * scale
    q, (k, v) = torch.randn(batch, 16, 64).half(), torch.randn(2, batch * 32, 16, 64).half()
    table = torch.randperm(batch * 32, dtype=torch.int32).view(batch, 32)
    lengths, out = 500 - 9 * (torch.arange(batch, dtype=torch.int32) % 8), torch.empty_like(q)
    visible = torch.arange(512) < lengths[:, None, None]
    keys, values = (cache[table].flatten(1, 2).float() for cache in (k, v))
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), keys, values, visible)
    return lambda: _paged[(batch,)](q, k, v, table, lengths, out, 32, HEADS=16, D=64, PAGE=16), out, expected


@triton.jit
def _matmul(a, b, out, depth, width, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    rows, columns = tl.program_id(0) * BLOCK + lanes, tl.program_id(1) * BLOCK + lanes
    left, right = a + rows[:, None] * depth + lanes[None, :], b + lanes[:, None] * width + columns[None, :]
    sums = tl.zeros([BLOCK, BLOCK], tl.float32)
    for first in range(0, depth, BLOCK):
        live = lanes < depth - first
        sums = tl.dot(tl.load(left, live[None, :], other=0), tl.load(right, live[:, None], other=0), sums)
        left += BLOCK
        right += BLOCK * width
    tl.store(out + rows[:, None] * width + columns[None, :], sums.to(tl.float16))


def matmul(scale):
    a, b = torch.randn(256 * scale, 500).half(), torch.randn(500, 256).half()
    out = torch.empty(len(a), 256, dtype=torch.float16)
    return lambda: _matmul[(len(a) // 64, 4)](a, b, out, 500, 256, BLOCK=64), out, a.float() @ b.float()


WORKLOADS = [softmax, gather, reverse, flash_attention, paged_decode, matmul]
