"""torch's fused operations as the simple steps that a kernel would take, so that their bounds follow from those."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _in_fp32(steps: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(steps)
    def run(x: Tensor, *arguments: Any, **options: Any) -> Any:
        dtype = options.pop("dtype", None) or x.dtype
        results = steps(x.float(), *arguments, **options)
        return results.to(dtype) if isinstance(results, Tensor) else tuple(each.to(dtype) for each in results)

    return run


def _logsumexp(x: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    peak = x.amax(dim, keepdim=True).clamp(min=torch.finfo(x.dtype).min)
    total = peak + (x - peak).exp().sum(dim, keepdim=True).log()
    return total if keepdim else total.squeeze(dim)


def _softmax(x: Tensor, dim: int, *_: Any) -> Tensor:
    weights = (x - x.amax(dim, keepdim=True)).exp()
    return weights / weights.sum(dim, keepdim=True)


def _var_mean(x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    mean = x.mean(dim, keepdim=True)
    count = x.numel() // max(mean.numel(), 1) - (1 if correction is None else correction)
    return (x - mean).square().sum(dim, keepdim=keepdim) / count, x.mean(dim, keepdim=keepdim)


def _layer_norm(x: Tensor, shape: Any, weight: Any, bias: Any, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    variance, mean = _var_mean(x, list(range(-len(shape), 0)), correction=0, keepdim=True)
    factor = (variance + eps).rsqrt()
    return (x - mean) * factor * (1 if weight is None else weight) + (0 if bias is None else bias), mean, factor


def _norm(x: Tensor, order: float = 2, dim: Any = None, keepdim: bool = False) -> Tensor:
    if math.isinf(order):
        return (torch.amax if order > 0 else torch.amin)(x.abs(), dim or [], keepdim)
    if order == 0:
        return (x != 0).float().sum(dim, keepdim)
    return x.abs().pow(order).sum(dim, keepdim).pow(1 / order)


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return x / 2 * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).tanh())
    return x / 2 * (1 + (x / math.sqrt(2)).erf())


def _added_product(bias: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    product = alpha * (left.float() @ right.float())
    # With a beta of 0, torch does not read the bias, which may be `torch.empty`.
    return product if beta == 0 else beta * bias + product


_STEPS: dict[str, Callable[..., Any]] = {
    "logsumexp": _logsumexp,
    "_softmax": _softmax,
    "_log_softmax": lambda x, dim, *_: x - _logsumexp(x, dim, True),
    "var_mean": _var_mean,
    "var": lambda *arguments, **options: _var_mean(*arguments, **options)[0],
    "std": lambda *arguments, **options: _var_mean(*arguments, **options)[0].sqrt(),
    "native_layer_norm": _layer_norm,
    "linalg_vector_norm": _norm,
    "silu": lambda x: x * x.sigmoid(),
    "gelu": _gelu,
    "addmm": _added_product,
    "baddbmm": _added_product,
}
FUSED_STEPS = {name: _in_fp32(steps) for name, steps in _STEPS.items()}
