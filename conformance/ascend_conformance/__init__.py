"""A conformance suite for Ascend NPU attention kernels.

Its interface is the `ascend-conformance` command, the `check_conformance` fixture, and these names for declaring an
operator of your own.
"""

from ascend_conformance._declaration.declaration import Operator, operator
from ascend_conformance._declaration.inputs import Input
from ascend_conformance._model.axes import Choice, Size

__all__ = ["Choice", "Input", "Operator", "Size", "operator"]
