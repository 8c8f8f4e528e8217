"""`npu_dynamic_quant` and `npu_quant_matmul`, for int8."""

from typing import Any

import torch
from torch import Tensor

from ascend_conformance._torch_npu_cpu.dtypes import HALF_FLOATS, require_floats
from ascend_conformance._torch_npu_cpu.registry import UnsupportedArgument, answers, require

_LARGEST_INT8 = 127


@answers(
    "npu_dynamic_quant",
    unsupported=[UnsupportedArgument("dst_type", when=lambda dtype: dtype not in (None, torch.int8), feature="{}")],
)
def npu_dynamic_quant(
    input: Tensor, *, smooth_scales: Tensor | None = None, dst_type: torch.dtype | None = None, **others: Any
) -> tuple[Tensor, Tensor]:
    """Scales each row so that its largest magnitude is 127. Returns the rounded rows and the scale of each."""
    require(input.dtype in HALF_FLOATS, f"an input of {input.dtype}")
    require(input.ndim > 1, "an input of one axis")
    x = input.double()
    if smooth_scales is not None:
        require_floats(input, smooth_scales)
        require(smooth_scales.shape == input.shape[-1:], "smooth_scales for groups")
        x = x * smooth_scales.double()
    scale = x.abs().amax(-1, keepdim=True) / _LARGEST_INT8
    # The documented formula divides by the scale, and says nothing of these rows.
    require(((scale > 0) & scale.isfinite()).all(), "a row that is all zeros or is not finite")
    return (x / scale).round().to(torch.int8), scale.squeeze(-1).float()


@answers("npu_quant_matmul")
def npu_quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    *,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    output_dtype: torch.dtype | None = None,
    **others: Any,
) -> Tensor:
    """Multiplies int8 matrices, then scales each column and each row.

    An int32 bias is added before the scaling, and a float bias after it.
    """
    require(x1.dtype == x2.dtype == torch.int8, f"inputs of {x1.dtype} and {x2.dtype}")
    require(output_dtype in HALF_FLOATS, f"an output of {output_dtype or torch.int8}")
    require(scale.is_floating_point() and scale.ndim == 1, "a scale that is packed, or has several axes")
    out = x1.double() @ x2.double()
    if bias is not None and not bias.is_floating_point():
        out = out + bias
    out = out * scale.double()
    if pertoken_scale is not None:
        require(pertoken_scale.shape == (x1.shape[-2],), "a pertoken_scale that is not one number for each row")
        out = out * pertoken_scale.double()[:, None]
    if bias is not None and bias.is_floating_point():
        out = out + bias.double()
    return out.to(output_dtype)
