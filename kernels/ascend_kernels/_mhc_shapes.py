"""The shapes and dtypes of mHC's tensors. All follow from x, and every other argument is held to them."""

from typing import NamedTuple

import torch
from torch import Tensor

from ascend_kernels._arguments import require_tensor

RESULTS = "h_in", "h_post", "h_res", "inv_rms", "h_mix", "h_pre"
GRADIENTS = "grad_x", "grad_phi", "grad_alpha", "grad_bias", "grad_gamma"
MOST_STREAMS = 8
_OPTIONAL = "gamma", "grad_x_post"


class Form(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype


def forms(x: Tensor, **arguments: Tensor | None) -> dict[str, Form]:
    """Checks the named arguments, and gives the form of every tensor of the forward and backward passes."""
    require_tensor("x", x, None, [torch.float16, torch.bfloat16])
    if x.ndim not in (3, 4) or not x.numel():
        raise ValueError(f"x must be [T, n, D] or [B, S, n, D] and not empty, not {list(x.shape)}")
    *tokens, n, width = x.shape
    gates = n * n + 2 * n
    like_x = Form(tuple(x.shape), x.dtype)
    known = {
        "x": like_x,
        "x_post": like_x,
        "phi": Form((gates, n * width), torch.float32),
        "alpha": Form((3,), torch.float32),
        "bias": Form((gates,), torch.float32),
        "gamma": Form((n, width), torch.float32),
        "h_in": Form((*tokens, width), x.dtype),
        "h_pre": Form((*tokens, n), torch.float32),
        "h_post": Form((*tokens, n), torch.float32),
        "h_res": Form((*tokens, n, n), torch.float32),
        "h_mix": Form((*tokens, gates), torch.float32),
        "inv_rms": Form(tuple(tokens), torch.float32),
    }
    known |= {f"grad_{name}": form for name, form in known.items()}
    for name, tensor in arguments.items():
        if tensor is not None or name not in _OPTIONAL:
            require_tensor(name, tensor, None, [known[name].dtype], beside=x)
        if tensor is not None and tensor.shape != known[name].shape:
            wanted = list(known[name].shape)
            raise ValueError(f"{name} must have shape {wanted} for x of {list(x.shape)}, not {list(tensor.shape)}")
    return known


def require_few_streams(x: Tensor) -> None:
    """Checks the limit of our own kernels."""
    if x.shape[-2] > MOST_STREAMS:
        raise ValueError(f"x has {x.shape[-2]} streams, more than the limit of {MOST_STREAMS}")


def allocate(x: Tensor, known: dict[str, Form], *names: str) -> list[Tensor]:
    """Allocates the named tensors on x's device."""
    return [x.new_empty(known[name].shape, dtype=known[name].dtype) for name in names]
