"""What is right, in pure torch. `ascend_references.numpy` is a second version that shares no code with this one.

Floats are computed in fp64 and rounded once. Given fp64 inputs, every result stays in fp64.
"""

from ascend_references._cost import AttentionCost, attention_cost
from ascend_references._torch.attention import attention, attention_backward
from ascend_references._torch.cache import write_cache
from ascend_references._torch.convolution import causal_conv1d
from ascend_references._torch.delta_rule import gated_delta_rule, gated_delta_rule_step
from ascend_references._torch.gather import gather
from ascend_references._torch.latent import mla_attention, sparse_attention
from ascend_references._torch.lightning_indexer import lightning_indexer
from ascend_references._torch.masks import coarsen_mask, mask_block, select_mask
from ascend_references._torch.merge import merge_attention
from ascend_references._torch.mhc import mhc_pre, mhc_pre_backward
from ascend_references._torch.mhc_post import mhc_post, sinkhorn
from ascend_references._torch.orders import order_score, search_order
from ascend_references._torch.ragged import paged_attention, varlen_attention, varlen_attention_backward
from ascend_references._torch.reverse import reverse_by_length
from ascend_references._torch.rope import rope
from ascend_references._torch.softmax import softmax_lse

__all__ = [
    "AttentionCost",
    "attention",
    "attention_backward",
    "attention_cost",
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
    "search_order",
    "select_mask",
    "sinkhorn",
    "softmax_lse",
    "sparse_attention",
    "varlen_attention",
    "varlen_attention_backward",
    "write_cache",
]
