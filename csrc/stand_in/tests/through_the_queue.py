"""Implementations of mhc_pre whose fate depends on torch_npu's task queue."""

import os
import types
from unittest import mock

import torch
import torch_npu

from ascend_kernels._mhc_shapes import RESULTS, allocate, forms
from ascend_kernels._npu.mhc import _FORWARD

FAILING_TOKENS = (2, 3)


def fails_on_some_inputs(x, phi, alpha, bias):
    """Its launch fails for some cases. It waits, so a queue raises its one error in here and not to the suite."""
    if x.shape[:-2].numel() in FAILING_TOKENS:
        os.environ["STAND_IN_FAULT"] = "launch_status"
    try:
        results = torch_npu.npu_mhc_pre(x, phi, alpha, bias, out_flag=1)
        torch.npu.synchronize()
    finally:
        os.environ.pop("STAND_IN_FAULT", None)
    return results


def fails_only_on_invalid_inputs(x, phi, alpha, bias):
    return torch_npu.npu_mhc_pre(x, phi, alpha, bias, out_flag=1)


def fails_only_in_the_queue(x, phi, alpha, bias):
    if os.environ.get("TASK_QUEUE_ENABLE") == "0":
        return fails_only_on_invalid_inputs(x, phi, alpha, bias)
    return fails_on_some_inputs(x, phi, alpha, bias)


def misses_the_queue(x, phi, alpha, bias):
    """Launches on the raw stream, ahead of the copy into its input that is still in the queue."""
    staged = torch.zeros(x.shape, dtype=x.dtype).npu()
    backlog = torch.zeros(2, 4_000_000).npu()
    stream = torch.npu.current_stream()
    unflushed = types.SimpleNamespace(npu_stream=stream.npu_stream)
    # The suite fills each new tensor with a copy that waits for the queue, so all are made beforehand.
    results = allocate(x, forms(x), *RESULTS)
    workspace = torch.empty(4096, dtype=torch.uint8, device="npu")
    backlog[0, ::2].copy_(backlog[1, ::2])
    staged.copy_(x)
    with (
        mock.patch("torch.npu.current_stream", return_value=unflushed),
        mock.patch("torch.empty", return_value=workspace),
    ):
        _FORWARD(staged, phi, alpha, bias, None, 1e-6, 1e-6, *results)
    return results
