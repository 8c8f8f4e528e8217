"""Integer tables pass through the float type that the kernel was first written for (fp32 here, bf16 in the report).
Shows on int32 and int64 values that need more than 24 significant bits."""

import triton
import triton.language as tl

OPERATOR = "gather"
KINDS = ["wrong-value"]
REPORT = "https://github.com/tenstorrent/tt-metal/issues/44735"
ROWS, COLS = 7, 88


@triton.jit(do_not_specialize=["M", "C", "pitch", "step"])
def _kernel(Table, Indices, Fill, Out, M, C, pitch, step,
            ROWS: tl.constexpr, COLS: tl.constexpr, FAULTY: tl.constexpr):  # fmt: skip
    fill = tl.load(Fill)
    for first in range(tl.program_id(0) * ROWS, M, tl.num_programs(0) * ROWS):
        m = first + tl.arange(0, ROWS).to(tl.int64)
        index = tl.load(Indices + m, mask=m < M, other=-1).to(tl.int64)[:, None]
        for start in range(0, C, COLS):
            c = (start + tl.arange(0, COLS).to(tl.int64))[None, :]
            inside = (m[:, None] < M) & (c < C)
            # Masked-off lanes may be read too, so they stay inside the table.
            offsets = tl.maximum(index, 0) * pitch + tl.minimum(c, C - 1) * step
            values = tl.load(Table + offsets, mask=inside & (index >= 0), other=0)
            if FAULTY:
                values = values.to(tl.float32).to(Out.dtype.element_ty)
            values = tl.where(index >= 0, values, fill)
            tl.store(Out + m[:, None] * C + c, values, mask=inside)


def _launch(table, indices, default, fault):
    m, c = len(indices), table.shape[1]
    if not (m and table.numel()):
        return table.new_full((m, c), default)
    out, fill = table.new_empty((m, c)), table.new_full((1,), default)
    grid = (min(triton.cdiv(m, ROWS), 48),)
    _kernel[grid](table, indices.contiguous(), fill, out, m, c, *table.stride(), ROWS, COLS, fault)
    return out


def correct(table, indices, default):
    return _launch(table, indices, default, False)


def faulty(table, indices, default):
    return _launch(table, indices, default, True)
