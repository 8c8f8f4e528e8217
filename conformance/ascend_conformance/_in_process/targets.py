"""Opens a target for one call, and leaves the user's process as it was."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from unittest import mock

import torch

from ascend_conformance._environment import sign_of_cann
from ascend_conformance._errors import unknown
from ascend_conformance._model.plan import Settings
from ascend_conformance._options import TARGETS
from ascend_conformance._running.device import Device
from ascend_conformance._running.simulated import Simulated
from ascend_conformance._running.targets import Target
from ascend_sim.internal import is_on_device, is_simulating


class _Simulated(Simulated):
    """A simulation of its own. One that is already running also gets its findings, launches and coverage."""

    def __init__(self) -> None:
        if not is_simulating():
            super().__init__(Settings(), lambda activity: None)
            return
        torch_npu = sys.modules["torch_npu"]
        super().__init__(Settings(soc=torch_npu.npu.get_device_name()), lambda activity: None)
        # The user's code has imported the outer module, which under `pytest --npu-sim` also has torch_npu's operators.
        # Only the operators that it lacks come from the new one, which notes them even if the caller hides the error.
        self._patches.enter_context(mock.patch.object(torch_npu, "__getattr__", sys.modules["torch_npu"].__getattr__))
        sys.modules["torch_npu"] = torch_npu


def _automatic_target(inputs: Mapping[str, object]) -> str:
    if is_simulating():
        return "sim"
    for value in inputs.values():
        if isinstance(value, torch.Tensor) and value.device.type in ("npu", "cuda"):
            return "sim" if is_on_device(value) else value.device.type
    return "npu" if sign_of_cann() else "sim"


@contextlib.contextmanager
def open_target(name: str, inputs: Mapping[str, object]) -> Iterator[Target]:
    """Opens the target of this name for the block."""
    if name not in TARGETS:
        raise unknown("target", name, TARGETS)
    if name == "auto":
        name = _automatic_target(inputs)
    # Under `pytest --npu-sim`, a test that asks for an NPU gets the simulated one.
    is_simulated = name == "sim" or (name == "npu" and is_simulating())
    with contextlib.closing(_Simulated() if is_simulated else Device(name)) as target:
        yield target
