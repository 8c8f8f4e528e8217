"""An operator of one's own: its shapes, and a torch reference."""

import torch

import ascend_conformance


@ascend_conformance.operator(
    inputs={"x": "M N", "weight": "N"},
    options={"eps": [1e-6, 1e-2]},
    sizes="M=0..",
)
def rms_norm(x, weight, *, eps=1e-6):
    """Scales each row to a root mean square of 1, then weights its columns."""
    wide = x.float()
    normed = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)
    return (normed * weight.float()).to(x.dtype)
