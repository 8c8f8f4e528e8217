"""h_res and h_post are read as if they were contiguous. It shows when they are views, as of one projection."""

from _mhc_post import triton_version

OPERATOR = "mhc_post"
KINDS = ["out-of-bounds"]
REPORT = "https://github.com/ROCm/aiter/issues/5292"

correct = triton_version()
faulty = triton_version("mixes_taken_as_contiguous")
