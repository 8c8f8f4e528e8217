"""A window side of 0 is taken for no limit, because 0 is false. Carried over from a forward scheduler, where the same
slip only cost time.
"""

from _varlen_attention_backward import torch_version

OPERATOR = "varlen_attention_backward"
KINDS = ["wrong-value"]
REPORT = "https://github.com/Dao-AILab/flash-attention/pull/2624"

correct = torch_version()
faulty = torch_version("window_of_zero_is_unbounded")
