"""Attention over requests of different lengths: packed end to end, or with their keys in pages."""

import torch
from torch import Tensor

from ascend_kernels._arguments import FLOATS, request_lengths, require_tensor
from ascend_kernels._triton.attention.arguments import Window, packed, require_heads, scoring
from ascend_kernels._triton.attention.backward import WIDEST_BACKWARD, Packing, differentiate
from ascend_kernels._triton.attention.forward import WIDEST, Requests, attend
from ascend_kernels._triton.attention.pages import attend_pages, paged_batch, per_request
from ascend_kernels._triton.blocks import with_unit_stride


def _packing(
    q: Tensor, k: Tensor, v: Tensor, cu_seqlens_q: Tensor, cu_seqlens_k: Tensor, widest: tuple[int, int]
) -> Packing:
    """Checks packed requests. `widest` limits the head sizes of q and of v."""
    require_tensor("q", q, "Tq, Hq, D", FLOATS)
    require_tensor("k", k, "Tk, Hkv, D", [q.dtype], beside=q)
    require_tensor("v", v, "Tk, Hkv, Dv", [q.dtype], beside=q)
    require_heads(packed(q, 1), packed(k, 1), packed(v, 1), widest)
    query_lengths = request_lengths("cu_seqlens_q", cu_seqlens_q, q)
    key_lengths = request_lengths("cu_seqlens_k", cu_seqlens_k, k)
    if len(key_lengths) != len(query_lengths):
        raise ValueError(f"cu_seqlens_q has {len(cu_seqlens_q)} entries, but cu_seqlens_k has {len(cu_seqlens_k)}")
    return Packing(cu_seqlens_q.contiguous(), cu_seqlens_k.contiguous(), query_lengths, key_lengths)


def varlen_attention(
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
    softcap: float | None = None,
    sinks: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Attention over sequences that are packed end to end. The cumulative lengths begin with 0."""
    packing = _packing(q, k, v, cu_seqlens_q, cu_seqlens_k, WIDEST)
    rules = scoring(q, scale, causal, align, window, softcap)
    out = q.new_empty((*q.shape[:2], v.shape[-1]))
    lse = q.new_empty(q.shape[:2], dtype=torch.float32)
    lengths = packing.query_lengths
    batch = len(lengths)
    q, k, v = (packed(with_unit_stride(tensor), batch) for tensor in (q, k, v))
    requests = Requests(packing.cu_seqlens_q, packing.cu_seqlens_k)
    attend((q, k, v), packed(out, batch), packed(lse, batch), rules, sinks, requests=requests, query_lengths=lengths)
    return out, lse


def varlen_attention_backward(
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
    softcap: float | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `varlen_attention` for q, k and v, from its two results and the gradient of the first."""
    packing = _packing(q, k, v, cu_seqlens_q, cu_seqlens_k, WIDEST_BACKWARD)
    require_tensor("grad_out", grad_out, "Tq, Hq, Dv", [q.dtype], beside=q)
    require_tensor("out", out, "Tq, Hq, Dv", [q.dtype], beside=q)
    require_tensor("lse", lse, "Tq, Hq", [torch.float32], beside=q)
    shape = (*q.shape[:2], v.shape[2])
    for name, tensor, wanted in (("grad_out", grad_out, shape), ("out", out, shape), ("lse", lse, shape[:2])):
        if tensor.shape != wanted:
            raise ValueError(f"{name} has shape {list(tensor.shape)}, but q and v call for {list(wanted)}")
    rules = scoring(q, scale, causal, align, window, softcap)
    dq, dk, dv = q.new_empty(q.shape), k.new_empty(k.shape), v.new_empty(v.shape)
    if not (len(q) and len(k)):
        return dq.zero_(), dk.zero_(), dv.zero_()

    def views(*tensors: Tensor) -> list[Tensor]:
        return [packed(with_unit_stride(tensor), len(packing.query_lengths)) for tensor in tensors]

    differentiate(views(q, k, v), views(grad_out, out, lse.contiguous()), views(dq, dk, dv), rules, packing=packing)
    return dq, dk, dv


def _require_caches(
    q: Tensor, k_cache: Tensor, v_cache: Tensor, k_scale: Tensor | None, v_scale: Tensor | None
) -> None:
    """Checks the two caches, and their scales if they are in int8."""
    if (k_scale is None) != (v_scale is None):
        raise ValueError("k_scale and v_scale go together")
    for name, cache, scales in (("k", k_cache, k_scale), ("v", v_cache, v_scale)):
        dtype = q.dtype if scales is None else torch.int8
        require_tensor(f"{name}_cache", cache, "pages, page_size, Hkv, D", [dtype], beside=q)
        if scales is not None:
            require_tensor(f"{name}_scale", scales, "Hkv, D", [torch.float32], beside=q)
            if scales.shape != cache.shape[2:]:
                raise ValueError(f"{name}_scale must have shape {list(cache.shape[2:])}, not {list(scales.shape)}")
    require_heads(packed(q, 1), k_cache.transpose(1, 2), v_cache.transpose(1, 2), WIDEST, ("k_cache", "v_cache"))


def paged_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    *,
    scale: float | None = None,
    cu_seqlens_q: Tensor | None = None,
    window: Window = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    kv_start: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Causal attention over a paged cache, aligned with each request's last key. It decodes one token for each
    request unless `cu_seqlens_q` is given. Table entries and slots past a request's length may hold anything.
    """
    require_tensor("q", q, "Tq, Hq, D", FLOATS)
    _require_caches(q, k_cache, v_cache, k_scale, v_scale)
    batch = paged_batch(q, {"k_cache": k_cache, "v_cache": v_cache}, block_table, kv_lengths, cu_seqlens_q)
    if kv_start is not None:
        kv_start = per_request("kv_start", kv_start, "B", q, len(kv_lengths))
    k_scale, v_scale = (None if scales is None else scales.contiguous() for scales in (k_scale, v_scale))
    rules = scoring(q, scale, True, "bottom_right", window, softcap)
    options = Requests(kv_start=kv_start, k_scale=k_scale, v_scale=v_scale)
    return attend_pages(q, batch, rules, sinks=sinks, options=options)
