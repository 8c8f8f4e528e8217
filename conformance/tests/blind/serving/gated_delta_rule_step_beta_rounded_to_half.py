"""A beta in fp32 is rounded through q's dtype. The error is far above the rounding of an fp32 state, but hides in the
output and in a bf16 state.
"""

from _gated_delta_rule_step import triton_version

OPERATOR = "gated_delta_rule_step"
KINDS = ["reduced-precision"]
REPORT = "https://github.com/sgl-project/sglang/issues/38975"

correct = triton_version()
faulty = triton_version("beta_rounded_to_half")
