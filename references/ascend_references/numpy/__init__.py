"""The references again, in numpy and by other methods, so that each version checks the other. Inputs must be valid."""

from ascend_references.numpy._masks import coarsen_mask
from ascend_references.numpy._movement import gather, reverse_by_length
from ascend_references.numpy._softmax import softmax_lse

__all__ = ["coarsen_mask", "gather", "reverse_by_length", "softmax_lse"]
