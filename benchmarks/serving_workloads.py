"""Kernels as they are written for Ascend: each program loops over several jobs, and offsets are int64."""

import torch
import triton
import triton.language as tl

CORES = 20


@triton.jit
def _rms_norm(x, weight, out, count, width, stride, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    scale = tl.load(weight + columns, columns < width, other=0).to(tl.float32)
    for job in range(tl.program_id(0), tl.cdiv(count, ROWS), tl.num_programs(0)):
        rows = job.to(tl.int64) * ROWS + tl.arange(0, ROWS)
        offsets = rows[:, None] * stride + columns[None, :]
        live = (rows < count)[:, None] & (columns < width)[None, :]
        values = tl.load(x + offsets, live, other=0).to(tl.float32)
        inverse = 1 / tl.sqrt(tl.sum(values * values, 1) / width + 1e-6)
        tl.store(out + offsets, (values * inverse[:, None] * scale[None, :]).to(tl.float16), live)


def rms_norm_jobs(scale):
    x = torch.randn(1022 * scale, 500).half()
    weight = torch.rand(500).half()
    out = torch.empty_like(x)
    expected = torch.nn.functional.rms_norm(x.float(), [500], weight.float(), 1e-6)
    return lambda: _rms_norm[(CORES,)](x, weight, out, len(x), 500, 500, ROWS=8, BLOCK=512), out, expected


@triton.jit
def _attention(q, k, v, out, heads, length, stride, D: tl.constexpr, TILE: tl.constexpr):
    tiles = tl.cdiv(length, TILE)
    columns = tl.arange(0, D)[None, :]
    for job in range(tl.program_id(0), heads * tiles, tl.num_programs(0)):
        head = (job // tiles).to(tl.int64) * length * stride
        rows = (job % tiles).to(tl.int64) * TILE + tl.arange(0, TILE)
        query = tl.load(q + head + rows[:, None] * stride + columns, rows[:, None] < length, other=0)
        peak = tl.full([TILE], -float("inf"), tl.float32)
        total = tl.zeros([TILE], tl.float32)
        sums = tl.zeros([TILE, D], tl.float32)
        for tile in range(job % tiles + 1):
            steps = tile.to(tl.int64) * TILE + tl.arange(0, TILE)
            offsets = head + steps[:, None] * stride + columns
            key = tl.load(k + offsets, steps[:, None] < length, other=0)
            value = tl.load(v + offsets, steps[:, None] < length, other=0)
            scores = tl.dot(query, tl.trans(key)) * D**-0.5
            scores = tl.where((steps[None, :] <= rows[:, None]) & (steps[None, :] < length), scores, -float("inf"))
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            weights = tl.exp(scores - new_peak[:, None])
            fade = tl.exp(peak - new_peak)
            sums = sums * fade[:, None] + tl.dot(weights.to(tl.float16), value)
            total = total * fade + tl.sum(weights, 1)
            peak = new_peak
        result = (sums / total[:, None]).to(tl.float16)
        tl.store(out + head + rows[:, None] * stride + columns, result, rows[:, None] < length)


def attention_8x2048x128(scale):
    q, k, v = torch.randn(3, 8 * scale, 2048, 128).half()
    out = torch.empty_like(q)
    wide = [each.float()[None] for each in (q, k, v)]
    expected = torch.nn.functional.scaled_dot_product_attention(*wide, is_causal=True)[0]
    return lambda: _attention[(CORES,)](q, k, v, out, len(q), 2048, 128, D=128, TILE=64), out, expected


@triton.jit
def _delta_rule(q, k, v, beta, out, heads, length, D: tl.constexpr, CHUNK: tl.constexpr):
    lanes = tl.arange(0, CHUNK)
    columns = tl.arange(0, D)[None, :]
    for head in range(tl.program_id(0), heads, tl.num_programs(0)):
        state = tl.zeros([D, D], tl.float32)
        for first in range(0, length, CHUNK):
            steps = head.to(tl.int64) * length + first + lanes
            live = first + lanes < length
            offsets = steps[:, None] * D + columns
            query = tl.load(q + offsets, live[:, None], other=0).to(tl.float32)
            key = tl.load(k + offsets, live[:, None], other=0).to(tl.float32)
            value = tl.load(v + offsets, live[:, None], other=0).to(tl.float32)
            strength = tl.load(beta + steps, live, other=0)[:, None]
            # The inverse of I + A, less I, by forward substitution.
            inverse = tl.where(lanes[:, None] > lanes[None, :], -tl.dot(key * strength, tl.trans(key)), 0)
            for step in range(1, CHUNK):
                is_row = (lanes == step)[:, None]
                row = tl.sum(tl.where(is_row, inverse, 0), 0)
                row += tl.sum(row[:, None] * inverse, 0)
                inverse = tl.where(is_row, row[None, :], inverse)
            errors = (value - tl.dot(key, state)) * strength
            updates = errors + tl.dot(inverse, errors)
            scores = tl.where(lanes[:, None] >= lanes[None, :], tl.dot(query, tl.trans(key)), 0)
            result = tl.dot(query, state) + tl.dot(scores, updates)
            tl.store(out + offsets, result.to(tl.float16), live[:, None])
            state += tl.dot(tl.trans(key), updates)


def delta_rule_2048(scale):
    heads = 2 * scale
    q, k = torch.nn.functional.normalize(torch.randn(2, heads, 2048, 64), dim=-1).half()
    v = torch.randn(heads, 2048, 64).half()
    beta = torch.rand(heads, 2048)
    out = torch.empty_like(v)
    expected = torch.empty(v.shape)
    state = torch.zeros(heads, 64, 64)
    for step in range(2048):
        key = k[:, step, None].float()
        state += key.mT @ (beta[:, step, None, None] * (v[:, step, None] - key @ state))
        expected[:, step] = (q[:, step, None].float() @ state)[:, 0]
    return lambda: _delta_rule[(2,)](q, k, v, beta, out, heads, 2048, D=64, CHUNK=32), out, expected


SERVING_WORKLOADS = [rms_norm_jobs, attention_8x2048x128, delta_rule_2048]
