"""Spare lanes rank with fp16's lowest number. They beat visible keys that score below -65,504, in a row that is
shorter than the longest. In the report, such scores share a bin with the spare lanes.
"""

from _lightning_indexer import triton_version

OPERATOR = "lightning_indexer"
KINDS = ["wrong-value"]
REPORT = "https://github.com/NVIDIA/cudnn-frontend/issues/446"

correct = triton_version()
faulty = triton_version("hidden_keys_score_fp16_minimum")
