"""`npu_swiglu`, `npu_rotary_mul` and `npu_conv2d`. Each is computed in fp64 and rounded once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ascend_conformance._torch_npu_cpu.dtypes import require_floats
from ascend_conformance._torch_npu_cpu.registry import UnsupportedArgument, answers, require


@answers("npu_swiglu")
def npu_swiglu(self: Tensor, dim: int = -1) -> Tensor:
    """Returns SiLU of the first half along an axis, times the second half."""
    require_floats(self)
    require(self.shape[dim] % 2 == 0, "an axis of odd length")
    gate, value = self.double().chunk(2, dim)
    return (torch.nn.functional.silu(gate) * value).to(self.dtype)


@answers(
    "npu_rotary_mul",
    unsupported=[
        UnsupportedArgument("rotate"),
        UnsupportedArgument("rotary_mode", when=lambda mode: mode not in ("half", "interleave"), feature="mode {!r}"),
    ],
)
def npu_rotary_mul(
    self: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half", rotate: Tensor | None = None
) -> Tensor:
    """Rotates pairs of elements. `r1` holds the cosines and `r2` the sines."""
    require_floats(self, r1, r2)
    require(self.ndim == r1.ndim == r2.ndim == 4, "inputs that do not have four axes")
    require(self.shape[-1] % 2 == 0, "a last axis of odd length")
    x = self.double()
    if rotary_mode == "half":
        first, second = x.chunk(2, -1)
        turned = torch.cat([-second, first], -1)
    else:
        turned = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    return (x * r1.double() + turned * r2.double()).to(self.dtype)


@answers("npu_conv2d")
def npu_conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Tensor:
    require_floats(input, weight)
    exact_bias = None if bias is None else bias.double()
    out = torch.conv2d(input.double(), weight.double(), exact_bias, stride, padding, dilation, groups)
    return out.to(input.dtype)
