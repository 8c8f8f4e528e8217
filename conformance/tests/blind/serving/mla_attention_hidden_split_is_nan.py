"""A part of 256 keys that is wholly hidden from a query gives NaN, which a weight of 0 does not cancel in the merge.
It needs several queries, with a multiple of 256 between the first one's position and the last one's.
"""

from _mla_attention import torch_version

OPERATOR = "mla_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/ROCm/aiter/pull/4711"

correct = torch_version()
faulty = torch_version("hidden_split_is_nan")
