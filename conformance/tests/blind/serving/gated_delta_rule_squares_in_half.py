"""`normalize` squares and sums in the input dtype. In fp16 that overflows for a vector longer than 256, which then
becomes 0. The report is a review comment on such a sum in bf16.
"""

from _gated_delta_rule import torch_version

OPERATOR = "gated_delta_rule"
KINDS = ["wrong-value"]
REPORT = "https://github.com/ByteDance-Seed/VeOmni/pull/999"

correct = torch_version()
faulty = torch_version("squares_in_half")
