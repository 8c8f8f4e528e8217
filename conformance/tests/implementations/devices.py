"""Softmaxes that care which device their input is on."""

import torch

import ascend_kernels
import ascend_references


def wrong_on_the_npu(x):
    out, lse = ascend_kernels.softmax_lse(x) if x.is_npu else _in_torch(x)
    return (out, lse) if x.is_cpu else (2 * out, lse)


def _in_torch(x):
    return ascend_references.softmax_lse(x)


def only_on_the_cpu(x):
    if not x.is_cpu:
        raise ValueError("x must be a CPU tensor")
    return _in_torch(x)


def mixed_without_a_kernel(x):
    return _in_torch(x * torch.ones(x.shape, dtype=x.dtype))


def mixed_with_a_kernel(x):
    return ascend_kernels.softmax_lse(x * torch.ones(x.shape, dtype=x.dtype))
