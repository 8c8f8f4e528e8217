"""The dtypes that the vendor's vector operators take, and the precision in which their answers are computed."""

import torch
from torch import Tensor

from ascend_conformance._torch_npu_cpu.registry import require

HALF_FLOATS = (torch.float16, torch.bfloat16)
FLOATS = (*HALF_FLOATS, torch.float32)


def require_floats(first: Tensor, *others: Tensor) -> None:
    """Declines a call unless all its tensors have the same one of the device's float dtypes."""
    require(first.dtype in FLOATS, f"inputs of {first.dtype}")
    for other in others:
        require(other.dtype == first.dtype, f"inputs that mix {first.dtype} and {other.dtype}")
