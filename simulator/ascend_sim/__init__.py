"""Runs Triton-Ascend kernels on the CPU, with checks. See `simulate`."""

from ascend_sim._findings import Finding, KernelFault, KernelWarning, SetupError, Unsupported
from ascend_sim._frontend.early_autotune import allow_autotune_without_a_device as _allow_autotune
from ascend_sim._host.unread import mark_unread
from ascend_sim._simulation import simulate

__all__ = ["Finding", "KernelFault", "KernelWarning", "SetupError", "Unsupported", "mark_unread", "simulate"]

_allow_autotune()
