"""mHC in plain fp32 torch. It is correct, and the attribute `OPERATOR_with_FAULT` has that one fault."""

import functools

import torch


def _scales(alpha, n, fault):
    return alpha[[0] * n + [0 if fault == "one_alpha" else 1] * n + [2] * n * n]


def mhc_pre(x, phi, alpha, bias, *, gamma, norm_eps, hc_eps, fault=None):
    n, weighted = x.shape[-2], x.float() if gamma is None else x * gamma
    squares = (weighted if fault == "gamma_in_the_norm" else x.float()).square().mean((-2, -1))
    r = 1 / (squares.sqrt() + norm_eps) if fault == "eps_outside" else (squares + norm_eps).rsqrt()
    operands = [
        t.to(x.dtype if fault == "half_operands" else torch.float32).float() for t in (weighted.flatten(-2), phi)
    ]
    mix = 0
    for left, right in zip(*(t.split(64, -1) for t in operands)):
        mix = (mix + left @ right.T).to(x.dtype if fault == "half_accumulator" else torch.float32).float()
    pre, post, res = (mix * r[..., None] * _scales(alpha, n, fault) + bias).split([n, n, n * n], -1)
    pre, res = pre.sigmoid() + hc_eps, res.unflatten(-1, (n, n))
    post = 2 * post.sigmoid() + hc_eps * (fault == "eps_in_post")
    return (pre[..., None] * x).sum(-2).to(x.dtype), post, res.mT if fault == "transposed_res" else res, r, mix, pre


def mhc_pre_backward(
    x, phi, alpha, grad_in, grad_post, grad_res, r, mix, pre, post, *, gamma, hc_eps, grad_x_post, fault=None
):  # fmt: skip
    n, values, weight = x.shape[-2], x.float(), 1 if gamma is None else gamma
    gate = pre - hc_eps * (fault != "eps_kept")
    pulls = (values * grad_in[..., None, :]).sum(-1) * gate * (1 - gate)
    logits = torch.cat([pulls, grad_post * post * (1 - post / 2), grad_res.flatten(-2)], -1)
    grad_mix = logits * _scales(alpha, n, fault) * r[..., None]
    pulled = (grad_mix @ phi).view(x.shape)
    norm = ((grad_mix * mix).sum(-1) * r * r / phi.shape[1])[..., None, None] * (
        weight if fault == "gamma_in_the_norm" else 1
    )
    grad_x = pulled * weight - norm * values + pre[..., None] * grad_in[..., None, :]
    grad_x = grad_x if grad_x_post is None or fault == "no_x_post" else grad_x + grad_x_post
    kept = slice(16 * (r.numel() // 16) or None) if fault == "dropping_a_tail" else slice(None)
    grad_phi = grad_mix.flatten(0, -2)[kept].T @ (values * weight).flatten(-2).flatten(0, -2)[kept]
    grad_alpha = torch.stack([part.sum() for part in (logits * r[..., None] * mix).split([n, n, n * n], -1)])
    grad_gamma = torch.empty(x.shape[-2:]) if gamma is None else (values * pulled).flatten(0, -3).sum(0)
    return grad_x.to(x.dtype), grad_phi, grad_alpha, logits.flatten(0, -2).sum(0), grad_gamma


def __getattr__(name):
    operator, _, fault = name.partition("_with_")
    if not fault:
        raise AttributeError(name)
    return functools.partial(globals()[operator], fault=fault)
