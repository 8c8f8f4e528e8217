"""`npu_rms_norm` and its two relatives. Each is computed in fp64 and rounded once."""

import torch
from torch import Tensor

from ascend_conformance._torch_npu_cpu.dtypes import require_floats
from ascend_conformance._torch_npu_cpu.registry import answers, require


def _normalised(x: Tensor, gamma: Tensor, epsilon: float, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Returns the result, and the inverse root of the mean square. The mean is over the axes that `gamma` has."""
    require(gamma.ndim > 0 and x.shape[-gamma.ndim :] == gamma.shape, "a gamma that is not the shape of the last axes")
    axes = tuple(range(-gamma.ndim, 0))
    inverse_root = torch.rsqrt(x.square().mean(axes, keepdim=True) + epsilon)
    return (x * inverse_root * gamma).to(dtype), inverse_root.float()


@answers("npu_rms_norm")
def npu_rms_norm(self: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    require_floats(self, gamma)
    return _normalised(self.double(), gamma.double(), epsilon, self.dtype)


@answers("npu_gemma_rms_norm")
def npu_gemma_rms_norm(self: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Scales by 1 + gamma."""
    require_floats(self, gamma)
    return _normalised(self.double(), 1 + gamma.double(), epsilon, self.dtype)


@answers("npu_add_rms_norm")
def npu_add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor, Tensor]:
    """Normalises the sum of two tensors. The third result is that sum."""
    require_floats(x1, x2, gamma)
    require(x1.shape == x2.shape, "inputs of two shapes")
    total = x1.double() + x2.double()
    out, inverse_root = _normalised(total, gamma.double(), epsilon, x1.dtype)
    return out, inverse_root, total.to(x1.dtype)
