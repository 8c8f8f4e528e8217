"""`accepted` is taken to be at most the sequence's length, though it counts tokens of the step before. The report's
operator refuses a larger count. This one caps it, and reads the wrong history.
"""

from _causal_conv1d import torch_version

OPERATOR = "causal_conv1d"
KINDS = ["wrong-value"]
REPORT = "https://github.com/vllm-project/vllm-ascend/pull/14161"

correct = torch_version()
faulty = torch_version("accepted_capped_at_length")
