"""Production kernels for Ascend NPUs. The Triton ones also run on NVIDIA GPUs and in `ascend_sim`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ascend_kernels._masks import coarsen_mask
    from ascend_kernels._triton.gather import gather
    from ascend_kernels._triton.reverse import reverse_by_length
    from ascend_kernels._triton.softmax import softmax_lse

__all__ = ["coarsen_mask", "gather", "reverse_by_length", "softmax_lse"]

# Loaded on first use, so that the C++ operators need no Triton.
_MODULES = {
    "coarsen_mask": "_masks",
    "gather": "_triton.gather",
    "reverse_by_length": "_triton.reverse",
    "softmax_lse": "_triton.softmax",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
