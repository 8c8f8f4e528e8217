"""The running softmax has no guard for a maximum of -inf. A row without a sink turns into NaN if its first 32 listed
keys are all hidden and a later one is visible.
"""

from _sparse_attention import triton_version

OPERATOR = "sparse_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/vllm-project/vllm/issues/48364"

correct = triton_version()
faulty = triton_version("hidden_first_tile_is_nan")
