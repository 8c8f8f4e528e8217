"""Graph capture and replay.

During a capture no work runs. Each operator and launch is stored with its addresses and arguments, and a replay runs
them again. So the host cannot wait for a result during a capture.
"""

import contextlib
import itertools
import threading
from collections.abc import Callable
from typing import Any

import torch

from ascend_sim._device.recording import Recorder
from ascend_sim._session.findings import Finding, KernelFault, SetupError, Unsupported
from ascend_sim._session.launching import calling_line
from ascend_sim._session.session import Session, recorded_gap

_pools = itertools.count(1)


class _Capturing(threading.local):
    """The work that this thread is capturing, if it is."""

    steps: list[Callable[[], object]] | None = None


_capturing = _Capturing()


def is_current_stream_capturing() -> bool:
    return _capturing.steps is not None


def defer(work: Callable[[], object]) -> bool:
    """During a capture, stores the work for the replays and returns True. Otherwise the caller must do it now."""
    if _capturing.steps is None:
        return False
    _capturing.steps.append(work)
    return True


def note_host_wait(call: str) -> None:
    """Says that the host waits for the device in `call`. During a capture, that raises `KernelFault`."""
    __tracebackhide__ = True
    session = Session.active
    if session is None or not is_current_stream_capturing():
        return
    message = (
        f"the host waits for the device in `{call}` while a graph is being captured, which an NPU refuses. "
        "Keep the value on the device, or do this before the capture"
    )
    finding = Finding(kind="host-wait", message=message, location=calling_line())
    if not session.goes_past(finding):
        # Inside a launch, the launch itself records the fault.
        with session.launching():
            raise KernelFault(finding)


def graph_pool_handle() -> tuple[int, int]:
    return 0, next(_pools)


class NPUGraph:
    """Work that is captured once, and can then be replayed."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] | None = None
        self._pool = graph_pool_handle()
        self._recording = contextlib.ExitStack()

    def capture_begin(self, pool: tuple[int, int] | None = None, capture_error_mode: str = "global") -> None:
        if Session.active is None:
            raise SetupError("a graph of the simulated device can be captured only in a simulation")
        if is_current_stream_capturing():
            raise RuntimeError("Another graph is being captured.")
        if self._steps is not None:
            raise RuntimeError("This NPUGraph already holds a capture. Reset it, or make a new one.")
        self._pool = pool or self._pool
        _capturing.steps = []
        self._recording.enter_context(Recorder(defer, note_host_wait))

    def capture_end(self) -> None:
        if not is_current_stream_capturing():
            raise RuntimeError("No graph is being captured.")
        self._recording.close()
        self._steps = _capturing.steps
        _capturing.steps = None

    def replay(self) -> None:
        __tracebackhide__ = True
        if self._steps is None:
            raise RuntimeError("This NPUGraph holds no capture to replay.")
        # The steps are the device's own work, below autograd and autocast.
        with torch.inference_mode(), torch._C._DisableAutocast():
            for step in self._steps:
                step()

    def reset(self) -> None:
        self._steps = None

    def pool(self) -> tuple[int, int]:
        return self._pool

    def register_generator_state(self, generator: torch.Generator) -> None:
        """A replay always draws from the generator that its operator was given."""

    def update(self, cpu_update_input: object) -> None:
        raise recorded_gap(Unsupported("the simulator cannot change the arguments of a captured graph", calling_line()))


class graph:
    """Captures the work of a `with` block into an `NPUGraph`."""

    def __init__(self, npu_graph: NPUGraph, pool: tuple[int, int] | None = None, *others: Any, **options: Any) -> None:
        self.npu_graph = npu_graph
        self._pool = pool

    def __enter__(self) -> None:
        self.npu_graph.capture_begin(self._pool)

    def __exit__(self, *error: object) -> None:
        self.npu_graph.capture_end()
