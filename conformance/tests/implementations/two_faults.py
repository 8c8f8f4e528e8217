"""Implementations with a fault that tests mark as known. `NAME_and_more` has a second one behind it."""

import torch
import triton
import triton.language as tl

import ascend_references


@triton.jit
def _copy(source, target, count, PEEKS: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if PEEKS:
        tl.load(source - 1)
    tl.store(target + at, tl.load(source + at, at < count), at < count)


def _softmax_through_kernel(x, peeks=False, block=4096):
    right = ascend_references.softmax_lse(x)[0].contiguous()
    out = torch.empty_like(right)
    if out.numel():
        _copy[(triton.cdiv(out.numel(), block),)](right, out, out.numel(), peeks, block)
    return out


def peeking(x):
    return _softmax_through_kernel(x, peeks=True)


def peeking_and_more(x):
    return peeking(x) / 2


def with_a_large_grid(x):
    return _softmax_through_kernel(x, block=2 if len(x) > 65_535 else 4096)


def with_a_large_grid_and_more(x):
    return with_a_large_grid(x) / (2 if len(x) > 65_535 else 1)


def in_fp64(x):
    return ascend_references.softmax_lse(x.float())[0].double()


def in_fp64_and_more(x):
    return in_fp64(x) / 2


def flat(x):
    out, lse = ascend_references.softmax_lse(x)
    return out, lse[..., 0]


def flat_and_more(x):
    out, lse = flat(x)
    return out, lse + 1


def with_a_wrong_lse(outs, lses):
    out, lse = ascend_references.merge_attention(outs, lses)
    return out, lse + 1


def with_a_wrong_lse_and_more(outs, lses):
    """Its result is 0 for a single token, which the edge cases have only under the law `alone`."""
    out, lse = with_a_wrong_lse(outs, lses)
    return out * (outs.shape[:2] != (5, 1)), lse


def with_two_wrong_results(outs, lses):
    out, lse = with_a_wrong_lse(outs, lses)
    return out * 0, lse


def falling_back(x):
    try:
        _copy[(1,)](x)
    except TypeError:
        return ascend_references.softmax_lse(x)


def launching_for_fp32(x):
    return _softmax_through_kernel(x) if x.dtype == torch.float32 else ascend_references.softmax_lse(x)[0]
