"""The rope cache's stride from page to page is taken for page_size rows. It shows when layers share pages. The
report's kernels have one joined cache.
"""

from _mla_attention import triton_version

OPERATOR = "mla_attention"
KINDS = ["out-of-bounds"]
REPORT = "https://github.com/vllm-project/vllm/pull/45111"

correct = triton_version()
faulty = triton_version("rope_pages_taken_as_packed")
