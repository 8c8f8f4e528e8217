"""A sequence that has keys but no queries is skipped, so the zeros of its dk and dv are never written."""

from _varlen_attention_backward import triton_version

OPERATOR = "varlen_attention_backward"
KINDS = ["unwritten-result"]
REPORT = "https://github.com/Dao-AILab/flash-attention/pull/2568"

correct = triton_version()
faulty = triton_version("keys_without_queries_unwritten")
