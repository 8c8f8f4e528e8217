"""A radix selection keeps only the first 2,048 keys of the coarse bin in which the choice ends. It shows on a long row
whose scores are close but not equal, when a better key comes after those.
"""

from _lightning_indexer import torch_version

OPERATOR = "lightning_indexer"
KINDS = ["wrong-value"]
REPORT = "https://github.com/sgl-project/sglang/issues/35257"

correct = torch_version()
faulty = torch_version("crowded_bin_is_cut")
