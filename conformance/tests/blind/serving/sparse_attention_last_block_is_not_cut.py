"""The last block is filled up with zero keys, which score 0 and take weight. It shows without `causal`, when
block_size does not divide a length and a row lists that block. Carried over from block-sparse attention.
"""

from _sparse_attention import torch_version

OPERATOR = "sparse_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/flashinfer-ai/flashinfer/pull/5090"

correct = torch_version()
faulty = torch_version("last_block_is_not_cut")
