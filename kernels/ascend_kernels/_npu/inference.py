"""`npu_fused_infer_attention_score` and `npu_attention_update`, the operators for inference."""

import itertools
from typing import Any

import torch
from torch import Tensor

from ascend_kernels import _cann
from ascend_kernels._npu.conventions import Band, Masking, Window, our_lse, sizes_of
from ascend_kernels._npu.domains import decline_if, only

_HEADS = "dtype=float16,bfloat16 Hq=1..256 D=16..512:16 Dv=D B=1.. Skv=1..262144 "
_LARGEST_GROUP = 64
# From this release on, chunked prefill has wider limits, the merge takes half floats, and the merge and latent
# attention give their LSE.
_NEWER_CANN = 9
# Latent attention takes so many queries for each request, if it has one of these numbers of heads.
_MOST_DRAFTS = 16
_HEADS_FOR_DRAFTS = (32, 64, 128)


def _infer(
    inputs: tuple[Tensor, ...], heads: tuple[int, int], scale: float, masking: Masking, **options: Any
) -> tuple[Tensor, Tensor]:
    """Calls the vendor's operator on q, k and v. `heads` counts the query heads and the KV heads."""
    query_heads, kv_heads = heads
    decline_if(query_heads > _LARGEST_GROUP * kv_heads, f"at most {_LARGEST_GROUP} query heads may share a KV head")
    out, lse = _cann.vendor_function("npu_fused_infer_attention_score")(
        *inputs,
        num_heads=query_heads,
        num_key_value_heads=kv_heads,
        scale=scale,
        softmax_lse_flag=True,
        atten_mask=masking.atten_mask,
        sparse_mode=masking.sparse_mode,
        pre_tokens=masking.left,
        next_tokens=masking.right,
        inner_precise=masking.inner_precise,
        **options,
    )
    return out, our_lse(lse[..., 0])


def _fill_requests(result: Tensor, chosen: Tensor, value: float) -> Tensor:
    """Fills all of a result for the chosen requests, which lie along its first axis."""
    shape = [-1] + [1] * (result.ndim - 1)
    return result.masked_fill(chosen.view(shape), value)


@only(_HEADS + "Sq=1.. layout=BNSD,BSND,BSH mask_shape=QK,B11K,B1QK,Q1,K strides=contiguous")
def infer_attention(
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
    """Runs `attention` with `npu_fused_infer_attention_score`."""
    sizes = sizes_of(q, k, v, layout, heads)
    band = Band(causal, align, window)
    decline_if(mask is not None and mask.ndim > 2 and mask.shape[-3] > 1, "a mask must be the same for every head")
    # For a single query, the sparse modes are ignored.
    if mask is None and (band.is_open or (sizes.queries > 1 and band.is_sparse(sizes.queries, sizes.keys))):
        masking = band.sparse(q)
    else:
        masking = band.dense(mask, (sizes.batch, 1, sizes.queries, sizes.keys), q)
    scale = sizes.width**-0.5 if scale is None else scale
    if sizes.queries > 1 or masking.atten_mask is None:
        return _infer((q, k, v), (sizes.heads, sizes.kv_heads), scale, masking, input_layout=layout)
    hidden = masking.atten_mask.view(sizes.batch, sizes.keys)
    out, lse = _infer((q, k, v), (sizes.heads, sizes.kv_heads), scale, Masking(hidden), input_layout=layout)
    # For a single query the vendor has no mode for a row that sees nothing, and gives it the mean of V.
    sees_nothing = hidden.all(1)
    return _fill_requests(out, sees_nothing, 0), _fill_requests(lse, sees_nothing, -torch.inf)


def _decline_chunks_beyond_limits(q: Tensor, k_cache: Tensor, query_ends: list[int], kv_lengths: list[int]) -> None:
    """Declines the chunked prefill that this release of CANN refuses."""
    _, heads, width = q.shape
    _, page_size, kv_heads, _ = k_cache.shape
    if _cann.is_at_least(_cann.operators_version(), _NEWER_CANN):
        decline_if(width > 256, "chunked prefill needs a head size of at most 256")
        return
    needs = f"before CANN {_NEWER_CANN}, chunked prefill needs"
    decline_if(width not in (128, 192), f"{needs} a head size of 128 or 192")
    decline_if(width == 192 and heads != kv_heads, f"{needs} a KV head for each query head at a head size of 192")
    decline_if(q.dtype != torch.bfloat16, f"{needs} bfloat16")
    decline_if(page_size % 128, f"{needs} a page size that is a multiple of 128")
    for (start, end), keys in zip(itertools.pairwise(query_ends), kv_lengths):
        decline_if(end - start > keys, f"{needs} at least as many keys as queries in each request")


@only(_HEADS + "Tq=1.. page_size=16..512:16 strides=contiguous")
def infer_paged_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    *,
    scale: float | None = None,
    cu_seqlens_q: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Runs `paged_attention` with `npu_fused_infer_attention_score`."""
    heads = (q.shape[1], k_cache.shape[2])
    scale = q.shape[2] ** -0.5 if scale is None else scale
    caches = k_cache.flatten(2), v_cache.flatten(2)
    # With pages, KV lengths are not cumulative even in TND.
    lengths = kv_lengths.tolist()
    options = {"block_table": block_table, "block_size": k_cache.shape[1], "actual_seq_lengths_kv": lengths}
    if cu_seqlens_q is None:
        out, lse = _infer((q.flatten(1)[:, None], *caches), heads, scale, Masking(), input_layout="BSH", **options)
        return out.view(q.shape), lse[..., 0]
    ends = cu_seqlens_q.tolist()
    _decline_chunks_beyond_limits(q, k_cache, ends, lengths)
    masking = Band(True, "bottom_right", None).sparse(q)
    return _infer((q, *caches), heads, scale, masking, input_layout="TND", actual_seq_lengths=ends[1:], **options)


@only(
    "dtype=float16,bfloat16 H=1,2,4,8,16,32,64,128 C=512 R=64 B=1.. Tq=1.. Skv=1..262144 page_size=16,128 "
    "strides=contiguous"
)
def infer_mla_attention(
    q: Tensor,
    q_rope: Tensor,
    kv_cache: Tensor,
    rope_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    scale: float,
    *,
    cu_seqlens_q: Tensor | None = None,
) -> tuple[Tensor, Tensor | None]:
    """Runs `mla_attention` with `npu_fused_infer_attention_score`."""
    tokens, heads, width = q.shape
    has_lse = _cann.is_at_least(_cann.operators_version(), _NEWER_CANN)
    options: dict[str, Any]
    if cu_seqlens_q is None:
        q = q[:, None]
        q_rope = q_rope[:, None]
        options = {"input_layout": "BSND"}
    else:
        ends = cu_seqlens_q.tolist()
        counts = [end - start for start, end in itertools.pairwise(ends)]
        decline_if(min(counts) < 1 or max(counts) > _MOST_DRAFTS, f"each request needs 1 to {_MOST_DRAFTS} queries")
        decline_if(heads not in _HEADS_FOR_DRAFTS, "in TND, latent attention needs 32, 64 or 128 heads")
        options = {"input_layout": "TND", "actual_seq_lengths": ends[1:]}
        # If every request has one query, a mask is refused.
        masking = Band(max(counts) > 1, "bottom_right", None).sparse(q)
        options |= {"atten_mask": masking.atten_mask, "sparse_mode": masking.sparse_mode}
    out, lse = _cann.vendor_function("npu_fused_infer_attention_score")(
        q,
        kv_cache,
        kv_cache,
        query_rope=q_rope,
        key_rope=rope_cache,
        num_heads=heads,
        num_key_value_heads=1,
        scale=scale,
        block_table=block_table,
        block_size=kv_cache.shape[1],
        actual_seq_lengths_kv=kv_lengths.tolist(),
        softmax_lse_flag=has_lse,
        **options,
    )
    return out.view(tokens, heads, width), our_lse(lse.view(tokens, heads)) if has_lse else None


@only("P=1..16 T=1.. D=8..512:8")
def attention_update(outs: Tensor, lses: Tensor) -> tuple[Tensor, Tensor]:
    """Runs `merge_attention` with `npu_attention_update`."""
    _cann.require_version("npu_attention_update with an LSE", _cann.operators_version(), _NEWER_CANN)
    is_empty = lses == -torch.inf
    nothing = is_empty.all(0)
    # The vendor's operator needs finite values in an empty part, and gives NaN where every part is empty.
    parts = outs.masked_fill(is_empty[..., None], 0).flatten(1, 2)
    logits = lses.masked_fill(nothing, 0).flatten(1)
    out, lse = _cann.vendor_function("npu_attention_update")(list(logits.contiguous()), list(parts.contiguous()), 1)
    return out.view(outs.shape[1:]), lse.view(nothing.shape).masked_fill(nothing, -torch.inf)
