"""Attention over requests of different lengths: packed end to end, or with their keys in pages."""

import torch
import triton
from torch import Tensor

from ascend_kernels._arguments import FLOATS, require_between, require_tensor
from ascend_kernels._triton.attention.arguments import (
    MAX_TOKENS,
    Window,
    request_lengths,
    require_heads,
    scoring,
    with_unit_stride,
)
from ascend_kernels._triton.attention.forward import KEYS_IN_A_PART, WIDEST, Requests, attend


def _packed(tokens: Tensor, batch: int) -> Tensor:
    """Views packed tokens as BNSD. Each request has all the tokens, of which the kernel takes its own."""
    return tokens.transpose(0, 1)[None].expand(batch, *[-1] * tokens.ndim)


def _results(q: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    return q.new_empty((*q.shape[:2], v.shape[-1])), q.new_empty(q.shape[:2], dtype=torch.float32)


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
    require_tensor("q", q, "Tq, Hq, D", FLOATS)
    require_tensor("k", k, "Tk, Hkv, D", [q.dtype], beside=q)
    require_tensor("v", v, "Tk, Hkv, Dv", [q.dtype], beside=q)
    require_heads(_packed(q, 1), _packed(k, 1), _packed(v, 1), WIDEST)
    lengths = request_lengths("cu_seqlens_q", cu_seqlens_q, q)
    if len(request_lengths("cu_seqlens_k", cu_seqlens_k, k)) != len(lengths):
        raise ValueError(f"cu_seqlens_q has {len(cu_seqlens_q)} entries, but cu_seqlens_k has {len(cu_seqlens_k)}")
    rules = scoring(q, scale, causal, align, window, softcap)
    out, lse = _results(q, v)
    batch = len(lengths)
    q, k, v = (_packed(with_unit_stride(tensor), batch) for tensor in (q, k, v))
    requests = Requests(cu_seqlens_q.contiguous(), cu_seqlens_k.contiguous())
    out_view = _packed(out, batch)
    lse_view = _packed(lse, batch)
    attend((q, k, v), out_view, lse_view, rules, sinks, requests=requests, query_lengths=lengths)
    return out, lse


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
    require_heads(_packed(q, 1), k_cache.transpose(1, 2), v_cache.transpose(1, 2), WIDEST, ("k_cache", "v_cache"))
    if not k_cache.shape[1]:
        raise ValueError("k_cache must have a page size of at least 1")


def _per_request(name: str, tensor: Tensor, axes: str, q: Tensor, batch: int) -> Tensor:
    """Checks an int32 tensor that has a row for each request, and gives it contiguous."""
    require_tensor(name, tensor, axes, [torch.int32], beside=q)
    if len(tensor) != batch:
        raise ValueError(f"{name} has {len(tensor)} entries, but q holds {batch} requests")
    return tensor.contiguous()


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
    lengths = [1] * len(q) if cu_seqlens_q is None else request_lengths("cu_seqlens_q", cu_seqlens_q, q)
    batch = len(lengths)
    page_size = k_cache.shape[1]
    table = _per_request("block_table", block_table, "B, max_pages", q, batch)
    kv_lengths = _per_request("kv_lengths", kv_lengths, "B", q, batch)
    kv_start = None if kv_start is None else _per_request("kv_start", kv_start, "B", q, batch)
    require_between("kv_lengths", kv_lengths, 0, min(table.shape[1] * page_size, MAX_TOKENS))
    is_used = torch.arange(table.shape[1], device=q.device) * page_size < kv_lengths[:, None]
    pages = table[is_used]
    require_between("block_table", pages, 0, len(k_cache) - 1)
    if any(cache.stride(3) != 1 and cache.shape[3] != 1 for cache in (k_cache, v_cache)):
        # Only the pages in use are copied into the form that the kernel takes.
        k_cache = k_cache[pages].contiguous()
        v_cache = v_cache[pages].contiguous()
        table = (is_used.flatten().cumsum(0) - 1).int().view(table.shape)

    rules = scoring(q, scale, True, "bottom_right", window, softcap)
    out, lse = _results(q, v_cache)

    is_decode = cu_seqlens_q is None
    q_view, out_view, lse_view = (
        tensor[:, :, None] if is_decode else _packed(tensor, batch) for tensor in (with_unit_stride(q), out, lse)
    )
    cu_seqlens_q, k_scale, v_scale = (None if x is None else x.contiguous() for x in (cu_seqlens_q, k_scale, v_scale))
    requests = Requests(
        cu_seqlens_q=cu_seqlens_q,
        kv_lengths=kv_lengths,
        kv_start=kv_start,
        block_table=table,
        table_stride=table.shape[1],
        page_size=page_size,
        k_scale=k_scale,
        v_scale=v_scale,
    )
    parts = 1
    if is_decode and batch:
        # A decode has too few queries to keep the cores busy, so its keys are split among them.
        parts = max(triton.cdiv(int(kv_lengths.max()), KEYS_IN_A_PART), 1)
    inputs = (q_view, k_cache.transpose(1, 2), v_cache.transpose(1, 2))
    attend(inputs, out_view, lse_view, rules, sinks, requests=requests, query_lengths=lengths, parts=parts)
    return out, lse
