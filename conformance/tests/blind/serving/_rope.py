"""Two correct versions of rope, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import grid
from _tiles import first_task, load_tile, store_tile

HEADS, PAIRS = 8, 32


@triton.jit(do_not_specialize=range(19))
def rotate(X, Cos, Sin, Positions, Out, T, H, D, pairs, start, sign, read_step, read_gap, write_step, write_gap,
           cos_row, cos_column, sin_row, sin_column, BH: tl.constexpr, BP: tl.constexpr,
           FAULT: tl.constexpr):  # fmt: skip
    for token in range(first_task(), T, tl.num_programs(0)):
        position = tl.load(Positions + token)
        for first_pair in range(0, pairs, BP):
            i = (first_pair + tl.arange(0, BP)).to(tl.int64)
            in_table = i < pairs
            if FAULT == "table_read_past_its_row":
                in_table = i >= 0
            c = tl.load(Cos + position * cos_row + i * cos_column, mask=in_table, other=0.0).to(tl.float32)
            s = tl.load(Sin + position * sin_row + i * sin_column, mask=in_table, other=0.0).to(tl.float32) * sign
            written = pairs
            if FAULT == "spare_lanes_overwrite_the_rest":
                written = tl.where(write_step == 2, (D - start) // 2, pairs)
            for head in range(0, H, BH):
                heads = head + tl.arange(0, BH)
                live = heads < H
                offsets = (token * H + heads) * D + start
                a = load_tile(X, offsets, live, i, pairs, read_step).to(tl.float32)
                b = load_tile(X + read_gap, offsets, live, i, pairs, read_step).to(tl.float32)
                store_tile(Out, offsets, live, i, written, write_step, a * c[None, :] - b * s[None, :])
                store_tile(Out + write_gap, offsets, live, i, written, write_step, b * c[None, :] + a * s[None, :])


def triton_version(fault=""):
    """Copies x, and overwrites the rotated columns token by token."""

    def rope(x, cos, sin, positions, *, style="half", start=None, inverse=False):
        x = x.contiguous()
        out = x.clone()
        pairs = cos.shape[1]
        # The step from one pair to the next, and the gap between the two members of a pair.
        read = (1, pairs) if style == "half" else (2, 1)
        write = (2, 1) if style == "interleaved" else (1, pairs)
        sin_strides = cos.stride() if fault == "sin_read_with_strides_of_cos" else sin.stride()
        if len(x):
            tensors = x, cos, sin, positions.long().contiguous(), out
            numbers = *x.shape, pairs, start or 0, -1.0 if inverse else 1.0, *read, *write
            rotate[grid(len(x))](*tensors, *numbers, *cos.stride(), *sin_strides, HEADS, PAIRS, fault)
        return out

    return rope


def torch_version(fault=""):
    """Rotates slices, and joins them to the other columns."""

    def rope(x, cos, sin, positions, *, style="half", start=None, inverse=False):
        start = start or 0
        end = start + 2 * cos.shape[1]
        c = cos[positions.long()].unsqueeze(1)
        s = sin[positions.long()].unsqueeze(1)
        if fault == "tables_rounded_to_dtype_of_x":
            c, s = c.to(x.dtype), s.to(x.dtype)
        if inverse:
            s = -s
        part = x[..., start:end].float()
        a, b = part.chunk(2, -1) if style == "half" else (part[..., ::2], part[..., 1::2])
        rotated = torch.stack([a * c - b * s, b * c + a * s], -1 if style == "interleaved" else -2)
        return torch.cat([x[..., :start], rotated.flatten(-2).to(x.dtype), x[..., end:]], -1)

    return rope


in_triton = triton_version()
in_torch = torch_version()
