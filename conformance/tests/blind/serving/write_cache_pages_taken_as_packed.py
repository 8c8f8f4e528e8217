"""The stride from page to page is taken for page_size rows. It shows when pages are padded or shared with other
layers, and a slot is past the first page.
"""

from _write_cache import triton_version

OPERATOR = "write_cache"
KINDS = ["out-of-bounds"]
REPORT = "https://github.com/vllm-project/vllm/pull/57477"

correct = triton_version()
faulty = triton_version("pages_taken_as_packed")
