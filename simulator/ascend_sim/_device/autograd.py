"""Keeps autograd's backward pass in the thread that asks for it, as it is for CPU tensors.

torch would start a thread for the device at the first backward pass, and after that refuse one in a forked process.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ascend_sim._device import backend, leniency
from ascend_sim._session.findings import SetupError
from ascend_sim._session.patches import Patches


@functools.cache
def _start_engine_without_a_thread() -> None:
    """Makes the first backward pass, in which the engine counts the devices, while ours is hidden."""
    backend.hide_device(True)
    try:
        with torch._C._DisableTorchDispatch(), torch.inference_mode(False), torch.enable_grad():
            leaf = torch.ones((), device="cpu", requires_grad=True)
            torch.autograd.graph._engine_run_backward(
                (leaf,), (leaf.detach(),), False, False, (), allow_unreachable=True, accumulate_grad=True
            )
    finally:
        backend.hide_device(False)


def _beside(output: object, gradient: object) -> object:
    """Moves a given gradient to the device of its output, if one is on the CPU and the other on the NPU."""
    if not (isinstance(output, torch.Tensor) and isinstance(gradient, torch.Tensor)):
        return gradient
    if {output.device.type, gradient.device.type} != {"cpu", "npu"}:
        return gradient
    if gradient.ndim:
        leniency.warn("a gradient is on another device than its output", "Put them on one device")
    return gradient.to(output.device)


def _run_backward(run: Callable[..., Any], outputs: Any, gradients: Any, *arguments: Any, **options: Any) -> Any:
    __tracebackhide__ = True
    if any(getattr(output, "is_cuda", False) for output in outputs):
        raise SetupError(
            "torch's autograd serves one kind of device in a process, and here that is the simulated npu. "
            "Run the backward pass on CUDA tensors in a process that starts no simulation."
        )
    _start_engine_without_a_thread()
    if len(outputs) == len(gradients):
        gradients = tuple(map(_beside, outputs, gradients))
    with torch.autograd.set_multithreading_enabled(False):
        return run(outputs, gradients, *arguments, **options)


def run_backward_in_the_calling_thread(patches: Patches) -> None:
    patches.wrap(torch.autograd, "_engine_run_backward", _run_backward)
