"""Keys that a query does not see score 0, not -inf. They beat visible keys with negative scores, in a row that is
shorter than the longest.
"""

from _lightning_indexer import triton_version

OPERATOR = "lightning_indexer"
KINDS = ["wrong-value"]
REPORT = "https://github.com/sgl-project/sglang/issues/33247"

correct = triton_version()
faulty = triton_version("hidden_keys_score_zero")
