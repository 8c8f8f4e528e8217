"""Checks attention's arguments and brings them into the one form that the kernels take."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ascend_kernels._arguments import FLOATS, require_integer, require_number, require_tensor
from ascend_kernels._triton.blocks import with_unit_stride

Window = tuple[int, int] | None
# Positions are 32-bit, and three of them get added.
MAX_TOKENS = 1 << 29
_AXES = {"BNSD": "B, N, S, D", "BSND": "B, S, N, D", "BSH": "B, S, H", "SBH": "S, B, H"}


class Scoring(NamedTuple):
    """How scores are made, in the order of the kernels' parameters. No cap is a `softcap` of 0."""

    scale: float
    softcap: float
    left: int
    right: int
    bottom_right: int


def scoring(q: Tensor, scale: float | None, causal: bool, align: str, window: Window, softcap: float | None) -> Scoring:
    """Checks the options that shape the scores, and gives them as the kernels take them."""
    if align not in ("bottom_right", "top_left"):
        raise ValueError(f"align must be bottom_right or top_left, not {align!r}")
    if window is not None and (not isinstance(window, (tuple, list)) or len(window) != 2):
        raise ValueError(f"window must be (left, right), not {window!r}")
    if softcap is not None and require_number("softcap", softcap) <= 0:
        raise ValueError(f"softcap must be positive, not {softcap}")
    left, right = (min(require_integer("window", side, 0), MAX_TOKENS) for side in window or [MAX_TOKENS] * 2)
    scale = q.shape[-1] ** -0.5 if scale is None else require_number("scale", scale)
    return Scoring(scale, float(softcap or 0), left, 0 if causal else right, int(align == "bottom_right"))


def as_bnsd(name: str, tensor: Tensor, layout: str, heads: int) -> Tensor:
    """Views a tensor as BNSD. `heads` is used for BSH and SBH only."""
    if tensor.ndim == 3:
        if not heads or tensor.shape[2] % heads:
            raise ValueError(f"the last axis of {name} ({tensor.shape[2]}) does not hold {heads} heads")
        tensor = tensor.unflatten(2, (heads, tensor.shape[2] // heads))
    return tensor.permute([layout.replace("H", "ND").index(axis) for axis in "BNSD"])


def packed(tokens: Tensor, batch: int) -> Tensor:
    """Views packed tokens as BNSD. Each request has all the tokens, of which the kernel takes its own."""
    return tokens.transpose(0, 1)[None].expand(batch, *[-1] * tokens.ndim)


def require_heads(
    q: Tensor, k: Tensor, v: Tensor, widest: tuple[int, int], names: tuple[str, str] = ("k", "v")
) -> None:
    """Checks the heads and head sizes of BNSD views. `widest` limits the head sizes of q and of v."""
    k_name, v_name = names
    if k.shape[:3] != v.shape[:3]:
        raise ValueError(f"{k_name} and {v_name} may differ only in their head size")
    if not (q.shape[1] and k.shape[1]) or q.shape[1] % k.shape[1]:
        raise ValueError(f"the {q.shape[1]} heads of q are not a multiple of the {k.shape[1]} heads of {k_name}")
    if q.shape[3] != k.shape[3]:
        raise ValueError(f"q has head size {q.shape[3]}, but {k_name} has {k.shape[3]}")
    for name, tensor, limit in zip(("q", v_name), (q, v), widest):
        if not 1 <= tensor.shape[3] <= limit:
            raise ValueError(f"{name} has head size {tensor.shape[3]}, which is not between 1 and {limit}")
        if tensor.shape[2] > MAX_TOKENS:
            raise ValueError(f"{name} has {tensor.shape[2]:,} tokens, more than the limit of {MAX_TOKENS:,}")


def dense_views(
    q: Tensor, k: Tensor, v: Tensor, layout: str, heads: int | None, widest: tuple[int, int]
) -> tuple[Tensor, Tensor, Tensor]:
    """Checks q, k and v in any padded layout, and gives them as BNSD with adjacent elements in each row."""
    if layout not in _AXES:
        raise ValueError(f"layout must be one of {', '.join(_AXES)}, not {layout!r}")
    require_tensor("q", q, _AXES[layout], FLOATS)
    for name, tensor in (("k", k), ("v", v)):
        require_tensor(name, tensor, _AXES[layout], [q.dtype], beside=q)
    q = as_bnsd("q", q, layout, require_integer("heads", heads, 1) if q.ndim == 3 else 0)
    if heads not in (None, q.shape[1]):
        raise ValueError(f"heads is {heads}, but q has {q.shape[1]}")
    kv_heads = k.shape[-1] // max(q.shape[3], 1)
    k = as_bnsd("k", k, layout, kv_heads)
    v = as_bnsd("v", v, layout, kv_heads)
    require_heads(q, k, v, widest)
    if len(q) != len(k):
        raise ValueError(f"q has a batch of {len(q)}, but k has one of {len(k)}")
    return with_unit_stride(q), with_unit_stride(k), with_unit_stride(v)


def _per_score(name: str, extra: Tensor | None, dtype: torch.dtype, q: Tensor, keys: int) -> list[Any]:
    """Checks a mask or a bias, and gives it with its batch, head and token strides."""
    if extra is None:
        return [None, 0, 0, 0]
    require_tensor(name, extra, None, [dtype], beside=q)
    full = (*q.shape[:3], keys)
    if extra.ndim > 4 or any(size not in (1, wanted) for size, wanted in zip(extra.shape[::-1], full[::-1])):
        raise ValueError(f"{name} has shape {list(extra.shape)}, which does not broadcast to {list(full)}")
    extra = with_unit_stride(extra.expand(*extra.shape[:-1], keys)).expand(full)
    return [extra.view(torch.int8) if dtype == torch.bool else extra, *extra.stride()[:3]]


def mask_and_bias(mask: Tensor | None, bias: Tensor | None, q: Tensor, keys: int) -> list[Any]:
    """Checks the mask and the bias, and gives the kernels' arguments for both."""
    return _per_score("mask", mask, torch.bool, q, keys) + _per_score("bias", bias, q.dtype, q, keys)


def sink_logits(sinks: Tensor | None, q: Tensor) -> Tensor:
    """Checks the sinks. Without any it gives logits of -inf, which saves a specialisation."""
    if sinks is None:
        return q.new_full([q.shape[1]], -torch.inf, dtype=torch.float32)
    require_tensor("sinks", sinks, "Hq", [torch.float32], beside=q)
    if len(sinks) != q.shape[1]:
        raise ValueError(f"sinks has {len(sinks)} entries, but q has {q.shape[1]} heads")
    return sinks.contiguous()


def strided(*tensors: Tensor) -> list[Any]:
    """Lists each tensor with its batch, head and token strides."""
    return [item for tensor in tensors for item in (tensor, *tensor.stride()[:3])]
