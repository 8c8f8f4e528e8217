"""A conformance suite for Ascend NPU attention kernels.

Its interface is the `ascend-conformance` command, the `check_conformance` fixture, and these names for declaring an
operator of your own.
"""

from ascend_conformance._cases.axes import Choice, Size
from ascend_conformance._own.declaration import Operator, operator
from ascend_conformance._own.inputs import Input

__all__ = ["Choice", "Input", "Operator", "Size", "operator"]
