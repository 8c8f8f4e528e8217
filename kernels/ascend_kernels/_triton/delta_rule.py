"""What the two kernels of the gated delta rule share: the checks of their arguments, and the norm."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import require_number, require_shape, require_tensor
from ascend_kernels._triton.blocks import with_unit_stride

STATE_DTYPES = (torch.float32, torch.bfloat16)
_WIDEST_KEY = 256


class Strided(NamedTuple):
    """A tensor as the kernels take it. The elements of one head are adjacent."""

    tensor: Tensor
    token_stride: int
    head_stride: int


class TokenArguments(NamedTuple):
    """The arguments that both forms of the delta rule have."""

    q: Strided
    k: Strided
    v: Strided
    g: Strided
    beta: Strided  # in fp32
    group: int  # the number of value heads that share a head of q and k
    scale: float


def _strided(tensor: Tensor) -> Strided:
    tensor = with_unit_stride(tensor) if tensor.ndim == 3 else tensor.detach()
    return Strided(tensor, tensor.stride(0), tensor.stride(1))


def token_arguments(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, scale: float | None, normalize: bool
) -> TokenArguments:
    """Checks the arguments that both forms have, and gives them as the kernels take them."""
    require_tensor("q", q, "T, Hk, Dk", [torch.float16, torch.bfloat16])
    require_tensor("k", k, "T, Hk, Dk", [q.dtype], beside=q)
    require_tensor("v", v, "T, Hv, Dv", [q.dtype], beside=q)
    require_tensor("g", g, None, [torch.float32], beside=q)
    require_tensor("beta", beta, "T, Hv", [q.dtype, torch.float32], beside=q)
    tokens, key_heads, key_width = q.shape
    _, heads, value_width = v.shape
    if not (heads and key_heads) or heads % key_heads:
        raise ValueError(f"the {heads} heads of v are not a multiple of the {key_heads} heads of q")
    if not 1 <= key_width <= _WIDEST_KEY:
        raise ValueError(f"q has head size {key_width}, which is not between 1 and {_WIDEST_KEY}")
    if not value_width:
        raise ValueError("v must have a head size of at least 1")
    require_shape("k", k, q.shape)
    require_shape("v", v, [tokens, heads, value_width])
    require_shape("g", g, [tokens, heads, key_width] if g.ndim > 2 else [tokens, heads])
    require_shape("beta", beta, [tokens, heads])
    if not isinstance(normalize, bool):
        raise TypeError(f"normalize must be True or False, not {normalize!r}")
    scale = key_width**-0.5 if scale is None else require_number("scale", scale)
    return TokenArguments(
        _strided(q), _strided(k), _strided(v), _strided(g), _strided(beta.float()), heads // key_heads, scale
    )


def key_tile(q: Tensor) -> int:
    """Gives the width of a tile of keys. Each is compiled on its own, so there are few."""
    return max(int(triton.next_power_of_2(q.shape[2])), 64)


@triton.jit
def inverse_length(squares):
    """Gives the factor that normalises a vector, from the sum of its squares."""
    return 1 / tl.sqrt(squares + 1e-6)
