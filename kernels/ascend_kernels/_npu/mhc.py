"""CANN's mHC operators, through torch_npu's wrappers and through our own binding."""

from typing import Any

from torch import Tensor

from ascend_kernels import _cann
from ascend_kernels._mhc_shapes import GRADIENTS, RESULTS, allocate, forms
from ascend_kernels._npu.domains import decline_if, only
from ascend_kernels.aclnn import Operator

_SINCE_CANN = 9
_TENSOR = ["aclTensor*"]
_FORWARD = Operator("aclnnMhcPre", _TENSOR * 5 + ["double"] * 2 + _TENSOR * 6, since_cann=_SINCE_CANN)
_BACKWARD = Operator("aclnnMhcPreBackward", _TENSOR * 12 + ["float"] + _TENSOR * 5, since_cann=_SINCE_CANN)
_BACKWARD_NAMES = "phi", "alpha", "grad_h_in", "grad_h_post", "grad_h_res", "inv_rms", "h_mix", "h_pre", "h_post"
_FORWARD_DOMAIN = "n=4,6,8 D=16..16384:16"
_BACKWARD_DOMAIN = "n=4,6,8 D=64..16384:64"


def _require_support(x: Tensor, *operators: str) -> None:
    """Raises unless this CANN has the operators, and this chip runs them on such an x."""
    for name in operators:
        _cann.require(name, _SINCE_CANN)
    chip = _cann.torch_npu().npu.get_device_name()
    if "950" not in chip:
        if "aclnnMhcPreBackward" not in operators:
            raise _cann.Unavailable(f"aclnnMhcPre is documented only for Ascend 950, not {chip}")
        decline_if(x.shape[-2] != 4 or x.shape[-1] % 128, f"{chip} takes only n = 4 and D a multiple of 128")


@only(_FORWARD_DOMAIN)
def mhc_pre(
    x: Tensor,
    phi: Tensor,
    alpha: Tensor,
    bias: Tensor,
    *,
    gamma: Tensor | None = None,
    norm_eps: float = 1e-6,
    hc_eps: float = 1e-6,
) -> Any:
    """Runs `mhc_pre` through torch_npu's wrapper."""
    forms(x, phi=phi, alpha=alpha, bias=bias, gamma=gamma)
    _require_support(x, "aclnnMhcPre")
    call = _cann.vendor_function("npu_mhc_pre")
    return call(x, phi, alpha, bias, gamma=gamma, norm_eps=norm_eps, hc_eps=hc_eps, out_flag=1)


@only(_FORWARD_DOMAIN)
def aclnn_mhc_pre(
    x: Tensor,
    phi: Tensor,
    alpha: Tensor,
    bias: Tensor,
    *,
    gamma: Tensor | None = None,
    norm_eps: float = 1e-6,
    hc_eps: float = 1e-6,
) -> tuple[Tensor, ...]:
    """Runs `mhc_pre` by calling aclnnMhcPre directly."""
    known = forms(x, phi=phi, alpha=alpha, bias=bias, gamma=gamma)
    _require_support(x, "aclnnMhcPre")
    results = allocate(x, known, *RESULTS)
    _FORWARD(x, phi, alpha, bias, gamma, norm_eps, hc_eps, *results)
    return tuple(results)


@only(_BACKWARD_DOMAIN)
def mhc_pre_backward(
    x: Tensor, *tensors: Tensor, gamma: Tensor | None = None, hc_eps: float = 1e-6, grad_x_post: Tensor | None = None
) -> Any:
    """Runs `mhc_pre_backward` through torch_npu's wrapper."""
    forms(x, **dict(zip(_BACKWARD_NAMES, tensors, strict=True)), gamma=gamma, grad_x_post=grad_x_post)
    # torch_npu insists on both.
    _require_support(x, "aclnnMhcPre", "aclnnMhcPreBackward")
    return _cann.vendor_function("npu_mhc_pre_backward")(x, *tensors, gamma, hc_eps, grad_x_post)


@only(_BACKWARD_DOMAIN)
def aclnn_mhc_pre_backward(
    x: Tensor, *tensors: Tensor, gamma: Tensor | None = None, hc_eps: float = 1e-6, grad_x_post: Tensor | None = None
) -> tuple[Tensor | None, ...]:
    """Runs `mhc_pre_backward` by calling aclnnMhcPreBackward directly. Without gamma, its gradient is None."""
    known = forms(x, **dict(zip(_BACKWARD_NAMES, tensors, strict=True)), gamma=gamma, grad_x_post=grad_x_post)
    _require_support(x, "aclnnMhcPreBackward")
    *gradients, grad_gamma = allocate(x, known, *GRADIENTS)
    _BACKWARD(x, *tensors, gamma, grad_x_post, hc_eps, *gradients, grad_gamma)
    return *gradients, None if gamma is None else grad_gamma
