"""A fixed number of passes covers 16,384 columns. The rest of a wider row is never written. The report is a review
comment.
"""

from _mhc_post import triton_version

OPERATOR = "mhc_post"
KINDS = ["unwritten-result"]
REPORT = "https://github.com/flashinfer-ai/flashinfer/pull/3285"

correct = triton_version()
faulty = triton_version("wide_rows_unfinished")
