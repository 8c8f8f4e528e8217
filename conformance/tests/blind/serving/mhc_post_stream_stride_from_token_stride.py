"""The stride between x's streams is taken for its token stride over n. It shows when there is a gap between tokens,
even if there is only one token.
"""

from _mhc_post import triton_version

OPERATOR = "mhc_post"
KINDS = ["wrong-value"]
REPORT = "https://github.com/ROCm/aiter/pull/4432"

correct = triton_version()
faulty = triton_version("stream_stride_from_token_stride")
