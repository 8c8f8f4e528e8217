"""A conformance suite for Ascend NPU attention kernels.

Its interface is the `ascend-conformance` command, the `check_conformance` fixture, and these names for declaring an
operator of your own.
"""

from ascend_conformance._own.declaration import Input, operator

__all__ = ["Input", "operator"]
