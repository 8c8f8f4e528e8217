"""`npu_mhc_pre` and its gradient."""

from typing import Any

from torch import Tensor

import ascend_references
from ascend_conformance._torch_npu_cpu.registry import UnsupportedArgument, answers

# torch_npu takes these by position too, after the tensors that the reference takes by position.
_BACKWARD_OPTIONS = ("gamma", "hc_eps", "grad_x_post", "inner_precise")
_BACKWARD_TENSORS = 10


@answers(
    "npu_mhc_pre",
    unsupported=[UnsupportedArgument("alpha", when=lambda alpha: len(alpha) == 2, feature="an alpha of two elements")],
)
def npu_mhc_pre(
    x: Tensor, phi: Tensor, alpha: Tensor, bias: Tensor, *, out_flag: int = 0, inner_precise: int = 0, **options: Any
) -> tuple[Tensor | None, ...]:
    """Returns three results, and with `out_flag` also the three that the gradient needs."""
    h_in, h_post, h_res, *saved = ascend_references.mhc_pre(x, phi, alpha, bias, **options)
    if not out_flag:
        return h_in, h_post, h_res, None, None, None
    return h_in, h_post, h_res, *saved


@answers("npu_mhc_pre_backward")
def npu_mhc_pre_backward(*arguments: Any, **options: Any) -> tuple[Tensor, ...]:
    options.update(zip(_BACKWARD_OPTIONS, arguments[_BACKWARD_TENSORS:]))
    options.pop("inner_precise", None)
    return ascend_references.mhc_pre_backward(*arguments[:_BACKWARD_TENSORS], **options)
