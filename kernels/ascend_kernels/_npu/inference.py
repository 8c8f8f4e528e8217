"""`npu_fused_infer_attention_score` and `npu_attention_update`, the operators for inference."""

from typing import Any

import torch
from torch import Tensor

from ascend_kernels._npu.cann import vendor_function
from ascend_kernels._npu.conventions import Band, Masking, Window, our_lse, sizes_of
from ascend_kernels._npu.domains import decline_if, only

_HEADS = "dtype=float16,bfloat16 Hq=1..256 D=16..512:16 Dv=D B=1.. Skv=1..262144 "
_LARGEST_GROUP = 64


def _infer(
    inputs: tuple[Tensor, ...], heads: tuple[int, int], scale: float, masking: Masking, **options: Any
) -> tuple[Tensor, Tensor]:
    decline_if(heads[0] > _LARGEST_GROUP * heads[1], f"at most {_LARGEST_GROUP} query heads may share a KV head")
    options |= zip(("atten_mask", "sparse_mode", "pre_tokens", "next_tokens", "inner_precise"), masking)
    call = vendor_function("npu_fused_infer_attention_score")
    out, lse = call(
        *inputs, num_heads=heads[0], num_key_value_heads=heads[1], scale=scale, softmax_lse_flag=True, **options
    )
    return out, our_lse(lse[..., 0])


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
    sizes, band = sizes_of(q, k, v, layout, heads), Band(causal, align, window)
    decline_if(mask is not None and mask.ndim > 2 and mask.shape[-3] > 1, "a mask must be the same for every head")
    # For a single query, the sparse modes are ignored.
    if mask is None and (band.is_open or (sizes.queries > 1 and band.is_sparse(sizes.queries, sizes.keys))):
        masking = band.sparse(q)
    else:
        masking = band.dense(mask, (sizes.batch, 1, sizes.queries, sizes.keys), q)
        if sizes.queries == 1 and masking.atten_mask is not None:
            masking = Masking(masking.atten_mask.view(sizes.batch, sizes.keys))
    scale = sizes.width**-0.5 if scale is None else scale
    return _infer((q, k, v), (sizes.heads, sizes.kv_heads), scale, masking, input_layout=layout)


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
    heads, scale = (q.shape[1], k_cache.shape[2]), q.shape[2] ** -0.5 if scale is None else scale
    caches = k_cache.flatten(2), v_cache.flatten(2)
    # With pages, KV lengths are not cumulative even in TND.
    options = {"block_table": block_table, "block_size": k_cache.shape[1], "actual_seq_lengths_kv": kv_lengths.tolist()}
    if cu_seqlens_q is None:
        out, lse = _infer((q.flatten(1)[:, None], *caches), heads, scale, Masking(), input_layout="BSH", **options)
        return out.view(q.shape), lse[..., 0]
    decline_if(q.shape[2] not in (128, 192), "chunked prefill needs a head size of 128 or 192")
    masking, ends = Band(True, "bottom_right", None).sparse(q), cu_seqlens_q.tolist()[1:]
    return _infer((q, *caches), heads, scale, masking, input_layout="TND", actual_seq_lengths=ends, **options)


@only("P=1..16 T=1.. D=8..512:8")
def attention_update(outs: Tensor, lses: Tensor) -> tuple[Tensor, Tensor]:
    """The vendor's operator needs finite values in an empty part, and gives NaN where every part is empty."""
    is_empty = lses == -torch.inf
    nothing = is_empty.all(0)
    parts, logits = outs.masked_fill(is_empty[..., None], 0).flatten(1, 2), lses.masked_fill(nothing, 0).flatten(1)
    out, lse = vendor_function("npu_attention_update")(list(logits.contiguous()), list(parts.contiguous()), 1)
    return out.view(outs.shape[1:]), lse.view(nothing.shape).masked_fill(nothing, -torch.inf)
