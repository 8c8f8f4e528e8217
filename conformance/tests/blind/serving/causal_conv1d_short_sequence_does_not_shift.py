"""The new state is taken from the sequence alone. If that is shorter than W - 1, the older rows are not moved up. The
output is right. The report is a review comment on such an update.
"""

from _causal_conv1d import torch_version

OPERATOR = "causal_conv1d"
KINDS = ["wrong-value"]
REPORT = "https://github.com/vllm-project/vllm-ascend/pull/8561"

correct = torch_version()
faulty = torch_version("short_sequence_does_not_shift")
