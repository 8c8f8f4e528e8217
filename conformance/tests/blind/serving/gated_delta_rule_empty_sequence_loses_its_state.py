"""An empty sequence among others ends with a state of zeros, not with its initial state. The report's kernel also had
no path for such a sequence, and hung.
"""

from _gated_delta_rule import triton_version

OPERATOR = "gated_delta_rule"
KINDS = ["wrong-value"]
REPORT = "https://github.com/flashinfer-ai/flashinfer/pull/3536"

correct = triton_version()
faulty = triton_version("empty_sequence_loses_its_state")
