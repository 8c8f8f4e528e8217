"""The references again, in numpy and by other methods, so that each version checks the other. Inputs must be valid."""

from ascend_references.numpy._attention import attention, attention_backward, merge_attention
from ascend_references.numpy._masks import coarsen_mask, mask_block, order_score, select_mask
from ascend_references.numpy._mhc import mhc_pre, mhc_pre_backward
from ascend_references.numpy._movement import gather, reverse_by_length
from ascend_references.numpy._ragged import paged_attention, varlen_attention
from ascend_references.numpy._softmax import softmax_lse

__all__ = [
    "attention",
    "attention_backward",
    "coarsen_mask",
    "gather",
    "mask_block",
    "merge_attention",
    "mhc_pre",
    "mhc_pre_backward",
    "order_score",
    "paged_attention",
    "reverse_by_length",
    "select_mask",
    "softmax_lse",
    "varlen_attention",
]
