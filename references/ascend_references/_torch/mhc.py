"""The pre-mixing step of manifold-constrained hyper-connections. A token has n streams of width D."""

import torch
from torch import Tensor

from ascend_references._torch.checks import require_shapes
from ascend_references._torch.softmax import lse_dtype


def _sizes(x: Tensor, phi: Tensor, alpha: Tensor, gamma: Tensor | None) -> tuple[int, int, int]:
    """Checks what both passes take, and gives the number of streams, their width and the number of gates."""
    if x.ndim not in (3, 4) or not x.numel():
        raise ValueError(f"x must be [T, n, D] or [B, S, n, D] and not empty, not {list(x.shape)}")
    n, width = x.shape[-2:]
    require_shapes(x, phi=(phi, (n * n + 2 * n, n * width)), alpha=(alpha, (3,)), gamma=(gamma, (n, width)))
    return n, width, n * n + 2 * n


def _gate_scales(alpha: Tensor, n: int) -> Tensor:
    """Repeats the three entries of alpha, so that each row of phi has one."""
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
    require_shapes(x, bias=(bias, (gates,)))
    streams = x.double()
    inv_rms = (streams.square().mean((-2, -1)) + norm_eps).rsqrt()
    weighted = streams if gamma is None else streams * gamma
    h_mix = weighted.flatten(-2) @ phi.double().T
    logits = _gate_scales(alpha, n) * inv_rms[..., None] * h_mix + bias
    pre, post, res = logits.split([n, n, n * n], -1)
    h_pre = pre.sigmoid() + hc_eps
    h_res = res.reshape(*x.shape[:-1], n).contiguous()
    h_in = (h_pre[..., None] * streams).sum(-2).to(x.dtype)
    wide = lse_dtype(x)
    h_post = (2 * post.sigmoid()).to(wide)
    return h_in, h_post, h_res.to(wide), inv_rms.to(wide), h_mix.to(wide), h_pre.to(wide)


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
    n, width, gates = _sizes(x, phi, alpha, gamma)
    tokens = x.shape[:-2]
    require_shapes(
        x,
        grad_h_in=(grad_h_in, (*tokens, width)),
        grad_h_res=(grad_h_res, (*tokens, n, n)),
        inv_rms=(inv_rms, tokens),
        h_mix=(h_mix, (*tokens, gates)),
        grad_x_post=(grad_x_post, x.shape),
        grad_h_post=(grad_h_post, (*tokens, n)),
        h_pre=(h_pre, (*tokens, n)),
        h_post=(h_post, (*tokens, n)),
    )
    # From here on, each has one row for each token, in fp64.
    grad_h_in, grad_h_post, grad_h_res, inv_rms, h_mix, h_pre, h_post = (
        tensor.double().reshape(tokens.numel(), -1)
        for tensor in (grad_h_in, grad_h_post, grad_h_res, inv_rms, h_mix, h_pre, h_post)
    )
    streams = x.double().reshape(tokens.numel(), n, width)
    weight = 1 if gamma is None else gamma

    sigmoid = h_pre - hc_eps
    grad_pre = (streams * grad_h_in[:, None]).sum(-1) * sigmoid * (1 - sigmoid)
    grad_post = grad_h_post * h_post * (1 - h_post / 2)
    grad_logits = torch.cat([grad_pre, grad_post, grad_h_res], -1)
    grad_mix = _gate_scales(alpha, n) * grad_logits * inv_rms
    grad_weighted = (grad_mix @ phi.double()).view(streams.shape)

    # x reaches the results through h_mix, through the norm, and directly as a term of h_in.
    through_norm = (grad_mix * h_mix).sum(-1, keepdim=True) * inv_rms.square() / (n * width)
    grad_x = grad_weighted * weight - through_norm[..., None] * streams + h_pre[..., None] * grad_h_in[:, None]
    grad_x = grad_x.view(x.shape)
    if grad_x_post is not None:
        grad_x = grad_x + grad_x_post
    grad_x = grad_x.to(x.dtype)

    wide = lse_dtype(x)
    grad_phi = (grad_mix.T @ (streams * weight).flatten(1)).to(wide)
    alpha_terms = (grad_logits * inv_rms * h_mix).split([n, n, n * n], -1)
    grad_alpha = torch.stack([terms.sum() for terms in alpha_terms]).to(wide)
    grad_bias = grad_logits.sum(0).to(wide)
    grad_gamma = (streams * grad_weighted).sum(0).to(wide)
    return grad_x, grad_phi, grad_alpha, grad_bias, grad_gamma
