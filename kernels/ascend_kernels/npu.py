"""The vendor's operators behind the suite's signatures. Each has its documented limits in the attribute `only`."""

from ascend_kernels._npu.delta_rule import chunk_gated_delta_rule, recurrent_gated_delta_rule
from ascend_kernels._npu.fusion import (
    fusion_attention,
    fusion_attention_backward,
    fusion_packed_attention_backward,
    fusion_varlen_attention,
    fusion_varlen_attention_backward,
)
from ascend_kernels._npu.inference import attention_update, infer_attention, infer_mla_attention, infer_paged_attention
from ascend_kernels._npu.mhc import aclnn_mhc_pre, aclnn_mhc_pre_backward, mhc_pre, mhc_pre_backward
from ascend_kernels._npu.serving import (
    fused_causal_conv1d,
    interleave_rope,
    mhc_post,
    mhc_sinkhorn,
    rotary_mul,
    scatter_pa_kv_cache,
)
from ascend_kernels._npu.sparse import lightning_indexer, sparse_flash_attention

__all__ = [
    "aclnn_mhc_pre",
    "aclnn_mhc_pre_backward",
    "attention_update",
    "chunk_gated_delta_rule",
    "fused_causal_conv1d",
    "fusion_attention",
    "fusion_attention_backward",
    "fusion_packed_attention_backward",
    "fusion_varlen_attention",
    "fusion_varlen_attention_backward",
    "infer_attention",
    "infer_mla_attention",
    "infer_paged_attention",
    "interleave_rope",
    "lightning_indexer",
    "mhc_post",
    "mhc_pre",
    "mhc_pre_backward",
    "mhc_sinkhorn",
    "recurrent_gated_delta_rule",
    "rotary_mul",
    "scatter_pa_kv_cache",
    "sparse_flash_attention",
]
