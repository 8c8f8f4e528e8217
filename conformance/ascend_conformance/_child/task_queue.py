"""torch_npu's task queue, which hands operators to a second thread that launches them.

When a launch fails there, the queue raises the error once, at some later call. From then on it drops every operator
without a word, and every wait succeeds. So the suite checks with the queue off, unless it is asked not to.
"""

import contextlib
import os
from collections.abc import Iterator

import torch

from ascend_conformance._errors import UsageError

LEVEL_VARIABLE = "ASCEND_CONFORMANCE_TASK_QUEUE"
_VENDORS_VARIABLE = "TASK_QUEUE_ENABLE"
_VENDORS_DEFAULT = "1"
_OFF = "0"
_LEVELS = (_OFF, "1", "2")


def choose_level() -> str:
    """Sets the queue's level, and describes it. torch_npu reads it only once, so this must come before its import."""
    level = os.environ.get(LEVEL_VARIABLE) or _OFF
    if level not in _LEVELS:
        raise UsageError(f"the level of the task queue must be 0, 1 or 2, not {level!r}. Check {LEVEL_VARIABLE}")
    os.environ[_VENDORS_VARIABLE] = level
    # The probe could not reach a queue that belongs to one of the implementation's own streams.
    os.environ["PER_STREAM_QUEUE"] = "0"
    if level == _OFF or os.environ.get("ASCEND_LAUNCH_BLOCKING") == "1":
        return "off"
    return f"level {level}"


@contextlib.contextmanager
def users_level() -> Iterator[None]:
    """Processes that are started in the block keep the queue that the user's own programs have."""
    if LEVEL_VARIABLE in os.environ:
        yield
        return
    os.environ[LEVEL_VARIABLE] = os.environ.get(_VENDORS_VARIABLE, _VENDORS_DEFAULT)
    try:
        yield
    finally:
        del os.environ[LEVEL_VARIABLE]


class Probe:
    """Finds out whether operators still have an effect."""

    def __init__(self) -> None:
        self._count = 0
        self._cell = torch.zeros(1, dtype=torch.int32, device="cpu").to("npu")

    def is_alive(self) -> bool:
        self._count += 1
        self._cell.fill_(self._count)
        return bool(self._cell.cpu().item() == self._count)
