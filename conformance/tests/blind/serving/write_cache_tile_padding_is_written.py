"""More than 32 tokens are padded to a multiple of 32, and the padding is written too. Its zeros land in slot 0."""

from _write_cache import torch_version

OPERATOR = "write_cache"
KINDS = ["wrong-value"]
REPORT = "https://github.com/tenstorrent/tt-metal/issues/52671"

correct = torch_version()
faulty = torch_version("tile_padding_is_written")
