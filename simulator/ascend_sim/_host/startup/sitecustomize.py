"""Python runs this at the start of each subprocess of a simulation. See `ascend_sim._host.subprocesses`.

The simulation starts at the first import that needs it, so that a process which does not use torch stays quick.
"""

import contextlib
import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# The references import torch, and the answers for torch_npu's operators need them complete.
_NEED_THE_SIMULATION = ("acl", "ascend_references", "npugraph_ex", "tbe", "torch", "torch_npu", "torchair", "triton")


class _StartOnImport:
    """An import finder and loader that imports `ascend_sim` first, which then joins the parent's simulation."""

    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in _NEED_THE_SIMULATION or self._is_searching or "ascend_sim" in sys.modules:
            return None
        self._is_searching = True
        try:
            # This may be another Python, which does not have the simulator.
            if importlib.util.find_spec("ascend_sim") is None:
                return None
            spec = importlib.util.find_spec(name) or ModuleSpec(name, None)
        finally:
            self._is_searching = False
        spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's empty module will do, since `exec_module` replaces it."""

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules[module.__name__]
        importlib.import_module("ascend_sim")
        importlib.import_module(module.__name__)


def _run_the_hidden_sitecustomize() -> None:
    """Runs the module of this name that Python would have run without the simulator."""
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    this_module = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, this_module)


if os.environ.get("ASCEND_SIM_PARENT"):
    # torch would import a real torch_npu by itself.
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    sys.meta_path.insert(0, _StartOnImport())
_run_the_hidden_sitecustomize()
