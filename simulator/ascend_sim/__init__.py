"""Runs Triton-Ascend kernels on the CPU, with checks. See `simulate`, and `Simulation` for more control."""

from ascend_sim._device.unread import mark_unread
from ascend_sim._session.capture import Capture
from ascend_sim._session.findings import (
    DeviceWarning,
    Finding,
    KernelFault,
    KernelWarning,
    Location,
    SetupError,
    Unsupported,
)
from ascend_sim._session.options import Options
from ascend_sim._simulation import Simulation, simulate
from ascend_sim._simulation import join_parent_simulation as _join_parent_simulation
from ascend_sim._triton.frontend.early_autotune import allow_autotune_without_a_device as _allow_autotune

__all__ = [
    "Capture",
    "DeviceWarning",
    "Finding",
    "KernelFault",
    "KernelWarning",
    "Location",
    "Options",
    "SetupError",
    "Simulation",
    "Unsupported",
    "mark_unread",
    "simulate",
]

_allow_autotune()
_join_parent_simulation()
