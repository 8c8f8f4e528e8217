"""The references again, in numpy and by other methods, so that each version checks the other. Inputs must be valid."""

from ascend_references.numpy._attention import attention, attention_backward, merge_attention
from ascend_references.numpy._delta_rule import gated_delta_rule, gated_delta_rule_step
from ascend_references.numpy._latent import lightning_indexer, mla_attention, sparse_attention
from ascend_references.numpy._masks import coarsen_mask, mask_block, order_score, select_mask
from ascend_references.numpy._mhc import mhc_pre, mhc_pre_backward
from ascend_references.numpy._movement import gather, reverse_by_length
from ascend_references.numpy._ragged import paged_attention, varlen_attention, varlen_attention_backward
from ascend_references.numpy._serving import causal_conv1d, mhc_post, rope, sinkhorn, write_cache
from ascend_references.numpy._softmax import softmax_lse

__all__ = [
    "attention",
    "attention_backward",
    "causal_conv1d",
    "coarsen_mask",
    "gated_delta_rule",
    "gated_delta_rule_step",
    "gather",
    "lightning_indexer",
    "mask_block",
    "merge_attention",
    "mhc_post",
    "mhc_pre",
    "mhc_pre_backward",
    "mla_attention",
    "order_score",
    "paged_attention",
    "reverse_by_length",
    "rope",
    "select_mask",
    "sinkhorn",
    "softmax_lse",
    "sparse_attention",
    "varlen_attention",
    "varlen_attention_backward",
    "write_cache",
]
