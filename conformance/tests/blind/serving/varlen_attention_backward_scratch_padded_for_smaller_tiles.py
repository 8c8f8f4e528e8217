"""The scratch for the row sums is padded by half a tile for each sequence, but is addressed with a whole tile for
each. A few sequences fit in the slack, and more do not.
"""

from _varlen_attention_backward import triton_version

OPERATOR = "varlen_attention_backward"
KINDS = ["race"]
REPORT = "https://github.com/Dao-AILab/flash-attention/pull/2337"

correct = triton_version()
faulty = triton_version("scratch_padded_for_smaller_tiles")
