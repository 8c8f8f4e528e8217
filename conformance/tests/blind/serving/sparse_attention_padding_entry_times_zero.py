"""An entry of -1 still fetches a value, and a weight of 0 is trusted to cancel it. The report's kernel fetches the row
before the cache, and this one the cache's first row. It shows when that row holds NaN or inf.
"""

from _sparse_attention import triton_version

OPERATOR = "sparse_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/radixark/miles/pull/2079"

correct = triton_version()
faulty = triton_version("padding_entry_times_zero")
