"""A chunk's triangular matrix is inverted by repeated squaring in half precision. The powers grow and cancel when keys
point the same way, beta is large and the decay is weak. Independent keys hide it.
"""

from _gated_delta_rule import torch_version

OPERATOR = "gated_delta_rule"
KINDS = ["wrong-value"]
REPORT = "https://github.com/huawei-csl/megagdn-pto/pull/74"

correct = torch_version()
faulty = torch_version("inverse_by_doubling")
