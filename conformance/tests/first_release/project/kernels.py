"""A user's implementations, written for the first release."""

import torch
import triton
import triton.language as tl

from ascend_conformance import Input, operator


@operator(inputs={"x": "T D", "positions": Input("T", "int32", 0, 64)}, sizes="T=1..4 D=2..8:2", dtypes=["float32"])
def rms_norm(x, positions):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1) + positions[:, None]


def norm_of_a_sum(x, positions):
    return x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1) + positions[:, None]


@triton.jit(do_not_specialize=["width"])
def _gather(table, indices, out, width, default):
    index = tl.load(indices + tl.program_id(0))
    columns = tl.arange(0, 8)
    row = tl.load(table + tl.maximum(index, 0) * width + columns, columns < width)
    tl.store(out + tl.program_id(0) * width + columns, tl.where(index < 0, default, row), columns < width)


def gather(table, indices, default):
    """It ignores the table's strides."""
    if table.dtype != torch.float32:
        raise NotImplementedError("fp32 only")
    out = table.new_empty(len(indices), table.shape[1])
    _gather[(len(indices),)](table, indices, out, table.shape[1], float(default))
    return out


gather.only = "R=1..4 C=1..8 M=1..4 default=0 index_dtype=int32"
