"""Slot -1 is sent to the last state, as if that were reserved. A padding sequence then overwrites it."""

from _gated_delta_rule_step import torch_version

OPERATOR = "gated_delta_rule_step"
KINDS = ["wrong-value"]
REPORT = "https://github.com/sgl-project/sglang/issues/36880"

correct = torch_version()
faulty = torch_version("padding_goes_to_last_slot")
