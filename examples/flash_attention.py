"""A short causal flash attention, and all that the suite needs to know of it.

    ascend-conformance run attention --impl examples/flash_attention.py:attention

It returns no LSE and offers only `causal`. To see a finding, change `<=` to `<` in the line of the diagonal.
"""

import torch
import triton
import triton.language as tl

TILE = 64


@triton.jit(do_not_specialize=["length"])
def _flash_kernel(q, k, v, out, length, scale, CAUSAL: tl.constexpr, D: tl.constexpr, TILE: tl.constexpr):
    head = tl.program_id(1).to(tl.int64) * length * D + tl.arange(0, D)[None, :]
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    query = tl.load(q + head + rows[:, None] * D, rows[:, None] < length, other=0)
    peak, total = tl.full([TILE], -float("inf"), tl.float32), tl.zeros([TILE], tl.float32)
    sums = tl.zeros([TILE, D], tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * TILE if CAUSAL else length, TILE):
        keys = first + tl.arange(0, TILE)
        key = tl.load(k + head + keys[:, None] * D, keys[:, None] < length, other=0)
        value = tl.load(v + head + keys[:, None] * D, keys[:, None] < length, other=0)
        scores = tl.where(keys[None, :] < length, tl.dot(query, tl.trans(key)) * scale, -float("inf"))
        if CAUSAL:
            scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))  # the diagonal
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        sums = sums * fade[:, None] + tl.dot(weights.to(value.dtype), value)
        peak, total = new_peak, total * fade + tl.sum(weights, 1)
    tl.store(out + head + rows[:, None] * D, sums / total[:, None], rows[:, None] < length)


def attention(q, k, v, *, causal):
    if q.ndim != 4 or not q.shape == k.shape == v.shape:
        raise ValueError("q, k and v must have one shape, [B, H, S, D]")
    batch, heads, length, width = q.shape
    out = torch.empty_like(q)
    if out.numel():
        grid = triton.cdiv(length, TILE), batch * heads
        _flash_kernel[grid](q, k, v, out, length, width**-0.5, CAUSAL=causal, D=width, TILE=TILE)
    return out


# Its domain, in the words of --only.
attention.only = "dtype=float16,bfloat16 D=32,64 Dv=D Hq=Hkv Skv=Sq B=0..16 Hq=1..64 strides=contiguous"
