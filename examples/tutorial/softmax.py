"""A softmax in Triton, with planted faults. docs/tutorial-triton.md finds and fixes them."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(x, out, width, BLOCK: tl.constexpr):
    start = tl.program_id(0) * width
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    row = tl.load(x + start + columns, mask=inside, other=0).to(tl.float32)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + start + columns, weights / tl.sum(weights, 0))


def softmax(x):
    rows, width = x.shape
    out = torch.empty_like(x)
    softmax_kernel[(rows,)](x, out, width, BLOCK=1024)
    return out


softmax.only = "rank=2 M=1..256 N=1..1024"
