"""With a gate for each key column, the decay between two tokens is exp(sum) times exp(-sum). The second factor
overflows once g adds up to less than -88 within 32 tokens.
"""

from _gated_delta_rule import torch_version

OPERATOR = "gated_delta_rule"
KINDS = ["wrong-value"]
REPORT = "https://github.com/pytorch/executorch/pull/21417"

correct = torch_version()
faulty = torch_version("decay_split_into_two_factors")
