"""Kernels that take only contiguous tensors. Some have an offset that wraps in a tensor of 2**31 elements."""

import torch
import triton
import triton.language as tl

from ascend_conformance import operator

CORES = 8


@operator({"x": "T D"})
def doubled(x):
    return 2 * x


@triton.jit
def _rows(x, out, rows, width, OFFSET: tl.constexpr):
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        start = row.to(OFFSET) * width
        for first in range(0, width, 256):
            columns = first + tl.arange(0, 256)
            values = tl.load(x + start + columns, columns < width)
            tl.store(out + start + columns, values.to(tl.float32) * 2, columns < width)


@triton.jit(do_not_specialize=["count"])
def _walking(x, out, count):
    start = tl.program_id(0).to(tl.int64) * 256
    for _ in range(tl.program_id(0), tl.cdiv(count.to(tl.int64), 256), tl.num_programs(0)):
        places = start + tl.arange(0, 256)
        tl.store(out + places, tl.load(x + places, places < count).to(tl.float32) * 2, places < count)
        start += tl.num_programs(0) * 256


_tuned = triton.autotune([triton.Config({}, num_warps=1), triton.Config({}, num_warps=2)], key=[])(_rows)


def _launch(kernel, x, offset):
    out = torch.empty_like(x)
    kernel[(CORES,)](x, out, *x.shape, OFFSET=offset)
    return out


def in_int64(x):
    return _launch(_rows, x, tl.int64)


def in_int32(x):
    return _launch(_rows, x, tl.int32)


def tuned_in_int32(x):
    return _launch(_tuned, x, tl.int32)


def in_int32_after_host_work(x):
    return _launch(_rows, x.float() * 1, tl.int32).to(x.dtype)


def in_int64_when_needed(x):
    return _launch(_rows, x, tl.int64 if x.numel() >= 2**31 else tl.int32)


def refusing_huge_inputs(x):
    if x.numel() >= 2**31:
        raise ValueError("x is too large")
    return in_int32(x)


def reading_its_input(x):
    if x.isnan().any():
        raise NotImplementedError
    return in_int32(x)


def walking(x):
    out = torch.empty_like(x)
    _walking[(CORES,)](x, out, x.numel())
    return out
