"""A negative index reads row 0 and cancels it by multiplying by zero, where it should select. Shows when there is a
negative index and row 0 of a float table holds an infinity or NaN."""

import triton
import triton.language as tl

OPERATOR = "gather"
KINDS = ["wrong-value"]
REPORT = "https://github.com/tinygrad/tinygrad/pull/11760"
ROWS, COLS = 9, 96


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
            values = tl.load(Table + offsets, mask=inside, other=0)
            if FAULTY:
                values = tl.where(index >= 0, values, (values * 0 + fill).to(values.dtype))
            else:
                values = tl.where(index >= 0, values, fill)
            tl.store(Out + m[:, None] * C + c, values, mask=inside)


def _launch(table, indices, default, fault):
    m, c = len(indices), table.shape[1]
    if not (m and table.numel()):
        return table.new_full((m, c), default)
    out, fill = table.new_empty((m, c)), table.new_full((1,), default)
    grid = (min(triton.cdiv(m, ROWS), 40),)
    _kernel[grid](table, indices.contiguous(), fill, out, m, c, *table.stride(), ROWS, COLS, fault)
    return out


def correct(table, indices, default):
    return _launch(table, indices, default, False)


def faulty(table, indices, default):
    return _launch(table, indices, default, True)
