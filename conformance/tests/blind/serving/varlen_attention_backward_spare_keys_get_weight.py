"""The spare keys of the last tile are zeros, and are not masked. Their weight is exp(-lse), which overflows on a row
whose scores are all very negative. Then dq alone is NaN. The report shows that symptom with one fp16 key.
"""

from _varlen_attention_backward import triton_version

OPERATOR = "varlen_attention_backward"
KINDS = ["wrong-value"]
REPORT = "https://github.com/Dao-AILab/flash-attention/issues/443"

correct = triton_version()
faulty = triton_version("spare_keys_get_weight")
