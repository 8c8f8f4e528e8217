"""Our Ascend C operators, behind the suite's signatures. Their sources are a CANN operator project.

They run in `ascend_sim` as they are. For an NPU, build them with `python -m ascend_kernels.ascendc FOLDER`.
"""

from ascend_kernels.ascendc._attention import attention, merge_attention, softmax_lse
from ascend_kernels.ascendc._mhc import mhc_pre, mhc_pre_backward
from ascend_kernels.ascendc._movement import gather, reverse_by_length

__all__ = ["attention", "gather", "merge_attention", "mhc_pre", "mhc_pre_backward", "reverse_by_length", "softmax_lse"]
