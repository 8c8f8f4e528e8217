"""RMSNorm in Triton, with one program for each core."""

import triton
import triton.language as tl

CORES, BLOCK = 40, 1024


@triton.jit(do_not_specialize=["rows", "width"])
def _kernel(x, weight, out, rows, width, eps, BLOCK: tl.constexpr):
    for row in range(tl.program_id(0).to(tl.int64), rows, tl.num_programs(0)):
        squares = tl.zeros([BLOCK], tl.float32)
        for first in range(0, width, BLOCK):
            columns = first + tl.arange(0, BLOCK)
            values = tl.load(x + row * width + columns, columns < width, other=0).to(tl.float32)
            squares += values * values
        factor = 1 / tl.sqrt(tl.sum(squares, 0) / width + eps)
        for first in range(0, width, BLOCK):
            columns = first + tl.arange(0, BLOCK)
            live = columns < width
            values = tl.load(x + row * width + columns, live).to(tl.float32)
            tl.store(out + row * width + columns, values * factor * tl.load(weight + columns, live), live)


def triton_rms_norm(x, weight, eps=1e-6):
    out = x.new_empty(x.shape)
    if out.numel():
        _kernel[(min(len(x), CORES),)](x.contiguous(), weight.contiguous(), out, *x.shape, eps, BLOCK)
    return out
