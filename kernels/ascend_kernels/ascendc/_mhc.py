"""The two passes of `mhc_pre`."""

from torch import Tensor

from ascend_kernels._arguments import require_number
from ascend_kernels._mhc_shapes import GRADIENTS, RESULTS, allocate, forms, require_few_streams
from ascend_kernels.ascendc._project import ProjectOperator

_FORWARD = ProjectOperator("MhcPre", inputs=5, attributes=["double", "double"], outputs=6)
_BACKWARD = ProjectOperator("MhcPreBackward", inputs=12, attributes=["double"], outputs=5)


def mhc_pre(
    x: Tensor,
    phi: Tensor,
    alpha: Tensor,
    bias: Tensor,
    *,
    gamma: Tensor | None = None,
    norm_eps: float = 1e-6,
    hc_eps: float = 1e-6,
) -> tuple[Tensor, ...]:
    """Mixes a token's streams into a block's input. Gives h_in, h_post, h_res, inv_rms, h_mix and h_pre."""
    known = forms(x, phi=phi, alpha=alpha, bias=bias, gamma=gamma)
    require_few_streams(x)
    norm_eps = require_number("norm_eps", norm_eps)
    hc_eps = require_number("hc_eps", hc_eps)
    results = allocate(x, known, *RESULTS)
    _FORWARD(x, phi, alpha, bias, gamma, norm_eps, hc_eps, *results)
    return tuple(results)


def mhc_pre_backward(
    x: Tensor,
    phi: Tensor,
    alpha: Tensor,
    grad_h_in: Tensor,
    grad_h_post: Tensor,
    grad_h_res: Tensor,
    inv_rms: Tensor,
    h_mix: Tensor,
    h_pre: Tensor,
    h_post: Tensor,
    *,
    gamma: Tensor | None = None,
    hc_eps: float = 1e-6,
    grad_x_post: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """The gradients of `mhc_pre` for x, phi, alpha, bias and gamma. The saved tensors are used as they are given."""
    # These are in the order of the operator's inputs.
    others = {
        "phi": phi,
        "alpha": alpha,
        "grad_h_in": grad_h_in,
        "grad_h_post": grad_h_post,
        "grad_h_res": grad_h_res,
        "inv_rms": inv_rms,
        "h_mix": h_mix,
        "h_pre": h_pre,
        "h_post": h_post,
        "gamma": gamma,
        "grad_x_post": grad_x_post,
    }
    known = forms(x, **others)
    require_few_streams(x)
    hc_eps = require_number("hc_eps", hc_eps)
    gradients = allocate(x, known, *GRADIENTS)
    _BACKWARD(x, *others.values(), hc_eps, *gradients)
    return tuple(gradients)
