"""The matrix is padded to a power of two, and eps is added to the spare lanes too. They then take part in the sums. It
needs an n such as 3, and a large eps or tiny entries. Carried over from a top-k kernel that counted its spare lanes.
"""

from _sinkhorn import triton_version

OPERATOR = "sinkhorn"
KINDS = ["wrong-value"]
REPORT = "https://github.com/NVIDIA/cudnn-frontend/pull/445"

correct = triton_version()
faulty = triton_version("spare_lanes_get_eps")
