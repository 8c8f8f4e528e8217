"""A core looks up where its first token goes, and steps on from there. It shows when there are more tokens than cores
and their slots do not follow each other. The report's writer steps across the end of a head in this way.
"""

from _write_cache import triton_version

OPERATOR = "write_cache"
KINDS = ["out-of-bounds"]
REPORT = "https://github.com/tenstorrent/tt-metal/issues/54742"

correct = triton_version()
faulty = triton_version("walks_on_from_first_slot")
