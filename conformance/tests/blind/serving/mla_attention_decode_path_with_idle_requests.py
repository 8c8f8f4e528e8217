"""If no request has more than one query, query t is taken to belong to request t. It shows when a request without
queries comes before one with a query. Carried over from varlen attention, where the same shortcut raises an error.
"""

from _mla_attention import triton_version

OPERATOR = "mla_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/Dao-AILab/flash-attention/issues/1537"

correct = triton_version()
faulty = triton_version("decode_path_with_idle_requests")
