"""The sines are read with the strides of the cosines. It shows when the two tables have different layouts. The
report's rope kernel reads k with q's stride.
"""

from _rope import triton_version

OPERATOR = "rope"
KINDS = ["out-of-bounds"]
REPORT = "https://github.com/hpcaitech/ColossalAI/pull/6444"

correct = triton_version()
faulty = triton_version("sin_read_with_strides_of_cos")
