"""Runs Triton-Ascend kernels on the CPU, with checks. See `simulate`."""

from ascend_sim._chips import find_chip
from ascend_sim._coverage import Branch, Coverage
from ascend_sim._findings import Finding, KernelFault, KernelWarning, SetupError, Unsupported
from ascend_sim._frontend.early_autotune import allow_autotune_without_a_device as _allow_autotune
from ascend_sim._frontend.installation import find_installation, missing_triton
from ascend_sim._host.unread import mark_unread
from ascend_sim._simulation import simulate

__all__ = [
    "Branch",
    "Coverage",
    "Finding",
    "KernelFault",
    "KernelWarning",
    "SetupError",
    "Unsupported",
    "find_chip",
    "find_installation",
    "mark_unread",
    "missing_triton",
    "simulate",
]

_allow_autotune()
