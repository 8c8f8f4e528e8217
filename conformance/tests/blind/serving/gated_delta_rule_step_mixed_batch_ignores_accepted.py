"""A batch that has a sequence of one token takes the plain path, which ignores `accepted`. Its other sequences then
start from a stale state if they accepted more than one token.
"""

from _gated_delta_rule_step import triton_version

OPERATOR = "gated_delta_rule_step"
KINDS = ["wrong-value"]
REPORT = "https://github.com/vllm-project/vllm/pull/40738"

correct = triton_version()
faulty = triton_version("mixed_batch_ignores_accepted")
