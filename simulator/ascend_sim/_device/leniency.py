"""Accepts, with a warning, what a real device refuses only because a tensor is on the wrong side."""

from collections.abc import Callable
from typing import Any

import torch
from torch.testing._comparison import TensorLikePair

from ascend_sim._device import backend
from ascend_sim._session.findings import DeviceWarning, Finding, Location
from ascend_sim._session.launching import calling_line
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session, emit_warning


def warn(problem: str, remedy: str, location: Location | None = None) -> None:
    """Reports something that works here and would raise an error on an NPU."""
    __tracebackhide__ = True
    message = f"{problem}. The simulator accepts that, but an NPU raises an error. {remedy}"
    finding = Finding(kind="wrong-device", severity="warning", message=message, location=location or calling_line())
    if Session.active is not None:
        Session.active.warn_of_device(finding)
    else:
        emit_warning(finding, DeviceWarning)


def _numpy(numpy: Callable[..., Any], tensor: torch.Tensor, *, force: bool = False) -> Any:
    """Wraps `Tensor.numpy`. With `force`, torch itself copies the tensor to the host."""
    if force or not backend.is_on_device(tensor):
        return numpy(tensor, force=force)
    warn("an npu tensor is turned into a numpy array", "Call .cpu() first")
    return numpy(backend.host_view(tensor).requires_grad_(tensor.requires_grad))


def _export_as_host_memory(export: Callable[..., Any], tensor: torch.Tensor, *arguments: Any, **options: Any) -> Any:
    """Wraps the methods of DLPack, which has no name for this device."""
    if backend.is_on_device(tensor):
        tensor = backend.host_view(tensor).requires_grad_(tensor.requires_grad)
    return export(tensor, *arguments, **options)


def _compare_attributes(compare: Callable[..., None], pair: Any, actual: torch.Tensor, expected: torch.Tensor) -> None:
    """Wraps the step of `torch.testing.assert_close` that compares the two devices."""
    if pair.check_device and {actual.device.type, expected.device.type} == {"cpu", "npu"}:
        warn("assert_close compares an npu tensor with a CPU tensor", "Call .cpu() first")
        pair.check_device = False
    compare(pair, actual, expected)


def accept_what_a_device_refuses(patches: Patches) -> None:
    """Patches the places where torch's Python code refuses. The backend itself takes operands on two devices."""
    patches.wrap(torch.Tensor, "numpy", _numpy)
    for name in ("__dlpack__", "__dlpack_device__"):
        patches.wrap(torch.Tensor, name, _export_as_host_memory)
    patches.wrap(TensorLikePair, "_compare_attributes", _compare_attributes)
