"""The path that applies sinks divides by the sum of the keys' weights without a guard. A row that sees no key gives
NaN, but only with sinks. The report is a review comment.
"""

from _sparse_attention import torch_version

OPERATOR = "sparse_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/sgl-project/sgl-kernel-xpu/pull/200"

correct = torch_version()
faulty = torch_version("sink_divides_empty_row")
