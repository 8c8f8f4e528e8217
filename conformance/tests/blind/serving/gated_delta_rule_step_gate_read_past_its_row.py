"""The load of a gate for each key column has no mask. Where Dk does not fill its tile, the last rows are read past the
end of g. The results are right.
"""

from _gated_delta_rule_step import triton_version

OPERATOR = "gated_delta_rule_step"
KINDS = ["out-of-bounds"]
REPORT = "https://github.com/fla-org/flash-linear-attention/pull/1135"

correct = triton_version()
faulty = triton_version("gate_read_past_its_row")
