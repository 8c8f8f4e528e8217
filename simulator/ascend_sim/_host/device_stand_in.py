"""The device's own part of `torch.npu`: one device, on which all work is done by the time a call returns."""

import torch

from ascend_sim._host.modules import fake_module
from ascend_sim._host.profiler import Inert
from ascend_sim._session.patches import Patches


class _Stream(Inert):
    """A stream or an event. No time is ever reported."""

    npu_stream = 0

    def elapsed_time(self, other: object) -> float:
        return float("nan")


def install_device_module(patches: Patches) -> None:
    answers = {
        **dict.fromkeys(("init", "set_device", "set_stream", "synchronize")),
        **dict.fromkeys(("is_available", "is_initialized"), True),
        "current_device": 0,
        "device_count": 1,
        "is_current_stream_capturing": False,
    }
    contents: dict[str, object] = {name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()}
    contents |= dict.fromkeys(("Event", "Stream", "current_stream", "default_stream", "device", "stream"), _Stream)
    contents |= dict.fromkeys(("manual_seed", "manual_seed_all"), torch.manual_seed)
    patches.module("torch.npu", fake_module("torch.npu", **contents))
