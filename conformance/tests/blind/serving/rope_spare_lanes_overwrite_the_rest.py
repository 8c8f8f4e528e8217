"""The interleaved store is masked by the head size, not by R. Where R/2 is not a multiple of 32, spare lanes overwrite
the columns after the rotated ones.
"""

from _rope import triton_version

OPERATOR = "rope"
KINDS = ["wrong-value"]
REPORT = "https://github.com/sgl-project/sglang/issues/35096"

correct = triton_version()
faulty = triton_version("spare_lanes_overwrite_the_rest")
