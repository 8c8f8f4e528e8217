"""`npu_fusion_attention` and its gradient, the operators for training."""

import itertools
from typing import Any

import torch
from torch import Tensor

from ascend_kernels._cann import vendor_function
from ascend_kernels._npu.conventions import Band, Masking, Window, lse_of, sizes_of, statistics_of
from ascend_kernels._npu.domains import decline_if, only

_HEADS = "Hq=1..256 strides=last_contiguous "
_PADDED = _HEADS + "D=1..768 B=1.. Sq=1.. Skv=1.."


def _options(masking: Masking) -> dict[str, Any]:
    return {
        "atten_mask": masking.atten_mask,
        "sparse_mode": masking.sparse_mode,
        "pre_tockens": masking.left,
        "next_tockens": masking.right,
        "inner_precise": masking.inner_precise,
    }


def _lengths(ends: list[int]) -> list[int]:
    return [stop - start for start, stop in itertools.pairwise(ends)]


def _scale(scale: float | None, width: int, value_width: int) -> float:
    decline_if(value_width > width, "npu_fusion_attention needs Dv <= D")
    return width**-0.5 if scale is None else scale


def _padded(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None,
    band: Band,
    mask: Tensor | None,
    layout: str,
    heads: int | None,
) -> tuple[int, float, dict[str, Any]]:
    """Gives the number of heads, the scale and the masking options for a padded batch."""
    sizes = sizes_of(q, k, v, layout, heads)
    if mask is None and band.is_sparse(sizes.queries, sizes.keys):
        masking = band.sparse(q)
    else:
        masking = band.dense(mask, (sizes.batch, sizes.heads, sizes.queries, sizes.keys), q)
    return sizes.heads, _scale(scale, sizes.width, sizes.value_width), _options(masking)


@only(_PADDED)
def fusion_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
    mask: Tensor | None = None,
    layout: str = "BNSD",
    heads: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Runs `attention` with `npu_fusion_attention`."""
    heads, scale, options = _padded(q, k, v, scale, Band(causal, align, window), mask, layout, heads)
    out, peak, total, *_ = vendor_function("npu_fusion_attention")(q, k, v, heads, layout, scale=scale, **options)
    return out, lse_of(peak, total)


@only(_PADDED)
def fusion_attention_backward(
    grad_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
    mask: Tensor | None = None,
    layout: str = "BNSD",
    heads: int | None = None,
) -> tuple[Tensor, ...]:
    """Runs `attention_backward` with `npu_fusion_attention_grad`."""
    heads, scale, options = _padded(q, k, v, scale, Band(causal, align, window), mask, layout, heads)
    options |= statistics_of(lse) | {"attention_in": out, "scale_value": scale}
    return tuple(vendor_function("npu_fusion_attention_grad")(q, k, v, grad_out, heads, layout, **options)[:3])


def _packed(q: Tensor, band: Band, query_ends: list[int], key_ends: list[int]) -> dict[str, Any]:
    """Gives the masking options and the lengths for packed requests, or skips a case that TND cannot express."""
    for rows, keys in zip(_lengths(query_ends), _lengths(key_ends)):
        is_short = not keys or (keys < rows and not band.is_open and band.align == "bottom_right")
        decline_if(rows and is_short, "in TND, a row that sees nothing is not supported")
        decline_if(rows and not band.is_sparse(rows, keys), "in TND, a window is anchored bottom-right")
    # The vendor's cumulative lengths have no leading 0.
    return _options(band.sparse(q)) | {"actual_seq_qlen": query_ends[1:], "actual_seq_kvlen": key_ends[1:]}


@only(_HEADS + "D=1..768 B=1..1024 Tq=1.. Tk=1..")
def fusion_varlen_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
) -> tuple[Tensor, Tensor]:
    """Runs `varlen_attention` with `npu_fusion_attention`, in the layout TND."""
    ends = cu_seqlens_q.tolist()
    heads = q.shape[1]
    options = _packed(q, Band(causal, align, window), ends, cu_seqlens_k.tolist())
    options["scale"] = _scale(scale, q.shape[2], v.shape[2])
    out, peak, total, *_ = vendor_function("npu_fusion_attention")(q, k, v, heads, "TND", **options)
    # Whatever their shape says, the statistics lie head by head within each sequence.
    lse = lse_of(peak, total)
    requests = [lse[start:stop].reshape(heads, stop - start).T for start, stop in itertools.pairwise(ends)]
    return out, torch.cat(requests)


@only(_HEADS + "D=1..512 B=1..1024 Tq=1.. Tk=1..")
def fusion_varlen_attention_backward(
    grad_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
) -> tuple[Tensor, ...]:
    """Runs `varlen_attention_backward` with `npu_fusion_attention_grad`, in the layout TND."""
    ends = cu_seqlens_q.tolist()
    heads = q.shape[1]
    options = _packed(q, Band(causal, align, window), ends, cu_seqlens_k.tolist())
    options |= {"attention_in": out, "scale_value": _scale(scale, q.shape[2], v.shape[2])}
    # Whatever their shape says, the statistics lie head by head within each sequence.
    requests = [lse[start:stop].T.flatten() for start, stop in itertools.pairwise(ends)]
    options |= statistics_of(torch.cat(requests).view(lse.shape))
    return tuple(vendor_function("npu_fusion_attention_grad")(q, k, v, grad_out, heads, "TND", **options)[:3])


@only(_HEADS + "D=1..512 B=1..1024 Sq=1.. Skv=1..")
def fusion_packed_attention_backward(
    grad_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
) -> tuple[Tensor, ...]:
    """Checks the gradient's TND form, by packing the requests of a BNSD batch."""
    batch = len(q)
    cu_seqlens_q, cu_seqlens_k = (torch.arange(batch + 1, device="cpu") * tensor.shape[2] for tensor in (q, k))
    packed = (tensor.transpose(1, 2).flatten(0, 1) for tensor in (grad_out, q, k, v, out, lse))
    grad_out, q, k, v, out, lse = packed
    gradients = fusion_varlen_attention_backward(
        grad_out, q, k, v, out, lse, cu_seqlens_q, cu_seqlens_k, scale=scale, causal=causal, align=align, window=window
    )
    return tuple(gradient.unflatten(0, (batch, -1)).transpose(1, 2) for gradient in gradients)
