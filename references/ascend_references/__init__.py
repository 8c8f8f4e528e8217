"""What is right, in pure torch. `ascend_references.numpy` is a second version that shares no code with this one.

Floats are computed in fp64 and rounded once. Given fp64 inputs, every result stays in fp64.
"""

from ascend_references._torch.gather import gather
from ascend_references._torch.masks import coarsen_mask
from ascend_references._torch.reverse import reverse_by_length
from ascend_references._torch.softmax import softmax_lse

__all__ = ["coarsen_mask", "gather", "reverse_by_length", "softmax_lse"]
