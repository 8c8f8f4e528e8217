"""The loads of cos and sin have no mask on their columns. Where R/2 is not a multiple of 32, the last rows are read
past the end of the table. The results are right.
"""

from _rope import triton_version

OPERATOR = "rope"
KINDS = ["out-of-bounds"]
REPORT = "https://github.com/ModelTC/LightLLM/issues/1459"

correct = triton_version()
faulty = triton_version("table_read_past_its_row")
