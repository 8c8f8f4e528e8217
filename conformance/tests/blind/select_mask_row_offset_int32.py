"""A row's offset is computed in 32 bits. Shows when a selected row starts 2**31 or more elements into the mask."""

import torch
import triton
import triton.language as tl

OPERATOR = "select_mask"
KINDS = ["offset-overflow"]
REPORT = "https://github.com/ggml-org/llama.cpp/pull/23610"
ROWS, COLS = 24, 56


@triton.jit(do_not_specialize=["M", "N", "pitch", "step"])
def _kernel(Mask, Rows, Cols, Out, M, N, pitch, step, ROWS: tl.constexpr, COLS: tl.constexpr, FAULTY: tl.constexpr):
    for first in range(tl.program_id(0) * ROWS, M, tl.num_programs(0) * ROWS):
        m = first + tl.arange(0, ROWS).to(tl.int64)
        row = tl.load(Rows + m, mask=m < M, other=0)
        offset = row.to(tl.int32) * pitch.to(tl.int32) if FAULTY else row * pitch
        for start in range(0, N, COLS):
            n = start + tl.arange(0, COLS)
            col = tl.load(Cols + n, mask=n < N, other=0)
            inside = (m[:, None] < M) & (n[None, :] < N)
            cells = tl.load(Mask + offset[:, None] + col[None, :] * step, mask=inside, other=0)
            tl.store(Out + m[:, None] * N + n[None, :], cells, mask=inside)


def _launch(mask, rows, cols, fault):
    out = mask.new_empty((len(rows), len(cols)))
    if out.numel():
        tensors = mask.view(torch.int8), rows.contiguous(), cols.contiguous(), out.view(torch.int8)
        _kernel[(min(triton.cdiv(len(rows), ROWS), 48),)](*tensors, *out.shape, *mask.stride(), ROWS, COLS, fault)
    return out


def correct(mask, rows, cols):
    return _launch(mask, rows, cols, False)


def faulty(mask, rows, cols):
    return _launch(mask, rows, cols, True)
