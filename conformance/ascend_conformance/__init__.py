"""A conformance suite for Ascend NPU attention kernels.

Its interface is the `ascend-conformance` command, the `check_conformance` fixture, and these names:

- `operator`, `Operator`, `Input`, `Size` and `Choice` declare an operator of your own.
- `strategies` and `assert_conforms` are for your own Hypothesis tests.
"""

import importlib
from typing import TYPE_CHECKING

from ascend_conformance._declaration.declaration import Operator, operator
from ascend_conformance._declaration.inputs import Input
from ascend_conformance._model.axes import Choice, Size

__all__ = ["Choice", "Input", "Operator", "Size", "assert_conforms", "operator", "strategies"]

if TYPE_CHECKING:
    from ascend_conformance import strategies
    from ascend_conformance._in_process.conforming import assert_conforms
else:

    def __getattr__(name: str) -> object:
        """Imports the names that need torch and Hypothesis on first use. Every pytest run imports this package."""
        if name == "strategies":
            return importlib.import_module("ascend_conformance.strategies")
        if name == "assert_conforms":
            return importlib.import_module("ascend_conformance._in_process.conforming").assert_conforms
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
