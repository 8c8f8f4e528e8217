"""mHC one token at a time, by way of the normalised streams."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def _segments(n: int) -> Array:
    """Gives, for each gate, the entry of alpha that scales it."""
    return np.minimum(np.arange(n * n + 2 * n) // n, 2)


def _rounded(x: Array, first: Array, *others: Array) -> tuple[Array, ...]:
    """Rounds the first result to x's dtype and the others to fp32, unless x is in fp64."""
    wide = np.float64 if x.dtype == np.float64 else np.float32
    return first.astype(x.dtype), *(other.astype(wide) for other in others)


def mhc_pre(
    x: Array,
    phi: Array,
    alpha: Array,
    bias: Array,
    *,
    gamma: Array | None = None,
    norm_eps: float = 1e-6,
    hc_eps: float = 1e-6,
) -> tuple[Array, ...]:
    """Gives h_in, h_post, h_res, inv_rms, h_mix and h_pre."""
    tokens = x.shape[:-2]
    n, width = x.shape[-2:]
    weights = phi.astype(np.float64) * (1 if gamma is None else gamma.ravel())
    shapes = (width,), (n,), (n, n), (), (len(phi),), (n,)
    h_in, h_post, h_res, inv_rms, h_mix, h_pre = results = [np.zeros(tokens + shape) for shape in shapes]
    for token in np.ndindex(tokens):
        flat = x[token].astype(np.float64).ravel()
        inv_rms[token] = 1 / np.sqrt(flat @ flat / flat.size + norm_eps)
        h_mix[token] = weights @ flat
        logits = alpha[_segments(n)] * (weights @ (flat * inv_rms[token])) + bias
        # The sigmoid of z is (1 + tanh(z / 2)) / 2.
        h_pre[token] = (1 + np.tanh(logits[:n] / 2)) / 2 + hc_eps
        h_post[token] = 1 + np.tanh(logits[n : 2 * n] / 2)
        h_in[token] = h_pre[token] @ flat.reshape(n, width)
        h_res[token] = logits[2 * n :].reshape(n, n)
    return _rounded(x, *results)


def mhc_pre_backward(
    x: Array,
    phi: Array,
    alpha: Array,
    *per_token: Array,
    gamma: Array | None = None,
    hc_eps: float = 1e-6,
    grad_x_post: Array | None = None,
) -> tuple[Array, ...]:
    """Gives the gradients of `mhc_pre` for x, phi, alpha, bias and gamma.

    `per_token` is grad_h_in, grad_h_post, grad_h_res, inv_rms, h_mix, h_pre and h_post.
    """
    n, width = x.shape[-2:]
    weight = np.ones(n * width) if gamma is None else gamma.ravel()
    grad_x = np.zeros(x.shape) + (0 if grad_x_post is None else grad_x_post)
    grad_phi = np.zeros(phi.shape)
    grad_alpha = np.zeros(3)
    grad_bias = np.zeros(len(phi))
    grad_gamma = np.zeros(n * width)
    for token in np.ndindex(x.shape[:-2]):
        streams, grad_in, grad_post, grad_res, inv_rms, mix, pre, post = (
            np.float64(1) * a[token] for a in (x, *per_token)
        )
        pre_slope = 0.25 - (pre - hc_eps - 0.5) ** 2
        post_slope = (1 - (post - 1) ** 2) / 2
        grad_logits = np.concatenate([streams @ grad_in * pre_slope, grad_post * post_slope, grad_res.ravel()])
        scaled = grad_logits * alpha[_segments(n)]
        normalised = inv_rms * streams.ravel()
        grad_bias += grad_logits
        grad_alpha += np.bincount(_segments(n), grad_logits * inv_rms * mix)
        grad_phi += np.outer(scaled, normalised * weight)
        grad_gamma += scaled @ phi * normalised
        along_itself = normalised * (scaled @ (inv_rms * mix)) / normalised.size
        grad_x[token] += (inv_rms * (scaled @ phi * weight - along_itself)).reshape(n, width) + np.outer(pre, grad_in)
    return _rounded(x, grad_x, grad_phi, grad_alpha, grad_bias, grad_gamma.reshape(n, width))
