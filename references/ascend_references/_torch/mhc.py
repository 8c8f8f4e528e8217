"""The pre-mixing step of manifold-constrained hyper-connections. A token has n streams of width D."""

import torch
from torch import Tensor

from ascend_references._torch.softmax import lse_dtype


def _require_shapes(x: Tensor, **others: tuple[Tensor | None, tuple[int, ...]]) -> None:
    for name, (tensor, shape) in others.items():
        if tensor is not None and tensor.shape != shape:
            raise ValueError(f"{name} must have shape {list(shape)} for x of {list(x.shape)}, not {list(tensor.shape)}")


def _sizes(x: Tensor, phi: Tensor, alpha: Tensor, gamma: Tensor | None) -> tuple[int, int, int]:
    if x.ndim not in (3, 4) or not x.numel():
        raise ValueError(f"x must be [T, n, D] or [B, S, n, D] and not empty, not {list(x.shape)}")
    n, width = x.shape[-2:]
    _require_shapes(x, phi=(phi, (n * n + 2 * n, n * width)), alpha=(alpha, (3,)), gamma=(gamma, (n, width)))
    return n, width, n * n + 2 * n


def gate_scales(alpha: Tensor, n: int) -> Tensor:
    """One for each row of phi."""
    return alpha.double().repeat_interleave(torch.tensor([n, n, n * n], device=alpha.device))


def mhc_pre(
    x: Tensor,
    phi: Tensor,
    alpha: Tensor,
    bias: Tensor,
    *,
    gamma: Tensor | None = None,
    norm_eps: float = 1e-6,
    hc_eps: float = 1e-6,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Mixes a token's streams into a block's input. Gives h_in, h_post, h_res, inv_rms, h_mix and h_pre."""
    n, _, gates = _sizes(x, phi, alpha, gamma)
    _require_shapes(x, bias=(bias, (gates,)))
    streams, wide = x.double(), lse_dtype(x)
    inv_rms = (streams.square().mean((-2, -1)) + norm_eps).rsqrt()
    h_mix = (streams if gamma is None else streams * gamma).flatten(-2) @ phi.double().T
    pre, post, res = (gate_scales(alpha, n) * inv_rms[..., None] * h_mix + bias).split([n, n, n * n], -1)
    h_pre, h_res = pre.sigmoid() + hc_eps, res.reshape(*x.shape[:-1], n).contiguous()
    h_in = (h_pre[..., None] * streams).sum(-2).to(x.dtype)
    return h_in, (2 * post.sigmoid()).to(wide), h_res.to(wide), inv_rms.to(wide), h_mix.to(wide), h_pre.to(wide)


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
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The gradients of `mhc_pre` for x, phi, alpha, bias and gamma. The saved tensors are used as they are given."""
    (n, width, gates), tokens, wide = _sizes(x, phi, alpha, gamma), x.shape[:-2], lse_dtype(x)
    _require_shapes(x, grad_h_in=(grad_h_in, (*tokens, width)), grad_h_res=(grad_h_res, (*tokens, n, n)))
    _require_shapes(x, inv_rms=(inv_rms, tokens), h_mix=(h_mix, (*tokens, gates)), grad_x_post=(grad_x_post, x.shape))
    _require_shapes(
        x, grad_h_post=(grad_h_post, (*tokens, n)), h_pre=(h_pre, (*tokens, n)), h_post=(h_post, (*tokens, n))
    )
    count = tokens.numel()
    upstream, grad_post, grad_res, r, mix, pre, post = (
        tensor.double().reshape(count, -1)
        for tensor in (grad_h_in, grad_h_post, grad_h_res, inv_rms, h_mix, h_pre, h_post)
    )
    streams, gate, weight = x.double().reshape(count, n, width), pre - hc_eps, 1 if gamma is None else gamma
    grad_pre = (streams * upstream[:, None]).sum(-1) * gate * (1 - gate)
    grad_z = torch.cat([grad_pre, grad_post * post * (1 - post / 2), grad_res], -1)
    grad_mix = gate_scales(alpha, n) * grad_z * r
    pulled = (grad_mix @ phi.double()).view(streams.shape)
    through_norm = (grad_mix * mix).sum(-1, keepdim=True) * r.square() / (n * width)
    grad_x = (pulled * weight - through_norm[..., None] * streams + pre[..., None] * upstream[:, None]).view(x.shape)
    return (
        (grad_x if grad_x_post is None else grad_x + grad_x_post).to(x.dtype),
        (grad_mix.T @ (streams * weight).flatten(1)).to(wide),
        torch.stack([part.sum() for part in (grad_z * r * mix).split([n, n, n * n], -1)]).to(wide),
        grad_z.sum(0).to(wide),
        (streams * pulled).sum(0).to(wide),
    )
