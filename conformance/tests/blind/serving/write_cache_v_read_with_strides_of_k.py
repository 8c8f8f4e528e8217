"""Where k and v have one shape, v is read with k's strides. It shows when only one of them is a view, as of a packed
QKV. Carried over from a rope kernel that read k with q's stride.
"""

from _write_cache import triton_version

OPERATOR = "write_cache"
KINDS = ["out-of-bounds"]
REPORT = "https://github.com/hpcaitech/ColossalAI/pull/6444"

correct = triton_version()
faulty = triton_version("v_read_with_strides_of_k")
