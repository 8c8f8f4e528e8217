"""A token's number is multiplied by its stride in 32 bits. It shows when x reaches past 2^31 elements along its
tokens.
"""

from _causal_conv1d import triton_version

OPERATOR = "causal_conv1d"
KINDS = ["offset-overflow"]
REPORT = "https://github.com/Dao-AILab/causal-conv1d/pull/114"

correct = triton_version()
faulty = triton_version("token_offset_in_int32")
