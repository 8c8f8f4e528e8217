"""A fast path copies rows as 8-byte words, and its alignment check multiplies a pitch that is already in bytes by
the element size again. Shows on a column slice whose start and width are whole words and whose pitch is 4 bytes past
one."""

import torch
import triton
import triton.language as tl

OPERATOR = "gather"
KINDS = ["unwritten-result", "wrong-value"]
REPORT = "https://github.com/pytorch/pytorch/pull/151917"
ROWS, COLS = 10, 72


@triton.jit(do_not_specialize=["M", "C", "pitch", "step"])
def _kernel(Table, Indices, Fill, Out, M, C, pitch, step, ROWS: tl.constexpr, COLS: tl.constexpr):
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
            values = tl.where(index >= 0, values, fill)
            tl.store(Out + m[:, None] * C + c, values, mask=inside)


def _launch(table, indices, default, fault):
    m, (r, c), size = len(indices), table.shape, table.element_size()
    if not (m and table.numel()):
        return table.new_full((m, c), default)
    result = out = table.new_empty((m, c))
    fill = table.new_full((8 // size,), default)
    pitch, step = table.stride()
    pitch_bytes = pitch * size
    spans = (table.storage_offset() * size, c * size, pitch_bytes * size if fault else pitch_bytes)
    if step == 1 and all(span % 8 == 0 for span in spans):
        flat = table.as_strided((((r - 1) * pitch + c) * size // 8 * 8 // size,), (1,))
        table, fill, out = (t.view(torch.int64) for t in (flat, fill, out))
        c, pitch = c * size // 8, pitch_bytes // 8
    _kernel[(min(triton.cdiv(m, ROWS), 24),)](table, indices.contiguous(), fill, out, m, c, pitch, step, ROWS, COLS)
    return result


def correct(table, indices, default):
    return _launch(table, indices, default, False)


def faulty(table, indices, default):
    return _launch(table, indices, default, True)
