"""torch_npu's task queue, which hands operators to a second thread that launches them.

When a launch fails there, the queue raises the error once, at some later call. From then on it drops every operator
without a word, and every wait succeeds.
"""

import os

import torch

# A check lists the queue's level among its versions, under this name.
VERSIONS_KEY = "task queue"
OFF = "off"
_VARIABLE = "TASK_QUEUE_ENABLE"
_DEFAULT_LEVEL = "1"


def choose_level(skips: bool) -> str:
    """Switches the queue off if asked to, and describes it. It must come before torch_npu is imported."""
    if skips:
        os.environ[_VARIABLE] = "0"
    # The probe could not reach a queue that belongs to one of the implementation's own streams.
    os.environ["PER_STREAM_QUEUE"] = "0"
    level = os.environ.get(_VARIABLE, _DEFAULT_LEVEL)
    if level == "0" or os.environ.get("ASCEND_LAUNCH_BLOCKING") == "1":
        return OFF
    return f"level {level}"


class Probe:
    """Finds out whether operators still have an effect."""

    def __init__(self) -> None:
        self._count = 0
        self._cell = torch.zeros(1, dtype=torch.int32, device="cpu").to("npu")

    def is_alive(self) -> bool:
        self._count += 1
        self._cell.fill_(self._count)
        return bool(self._cell.cpu().item() == self._count)
