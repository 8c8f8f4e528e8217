"""Only 1,024 of the keys that tie for the last place are kept, and -1 fills the rest. It needs a top_k above 1,024,
and that many equal scores, as the zeros of the ReLU are.
"""

from _lightning_indexer import torch_version

OPERATOR = "lightning_indexer"
KINDS = ["wrong-value"]
REPORT = "https://github.com/sgl-project/sglang/pull/30645"

correct = torch_version()
faulty = torch_version("many_ties_leave_gaps")
