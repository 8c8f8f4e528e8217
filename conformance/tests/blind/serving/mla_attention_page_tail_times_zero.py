"""The last page is loaded to its end, and a weight of 0 is trusted to cancel the rows past the length. It shows when
they hold NaN or inf.
"""

from _mla_attention import triton_version

OPERATOR = "mla_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/flashinfer-ai/flashinfer/pull/942"

correct = triton_version()
faulty = triton_version("page_tail_times_zero")
