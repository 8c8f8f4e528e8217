"""Runs an implementation on a real device."""

import importlib
import statistics
from collections.abc import Callable
from typing import Any

import torch

from ascend_conformance._errors import BrokenDevice, UsageError
from ascend_conformance._model.observation import Observation
from ascend_conformance._running import task_queue
from ascend_conformance._running.launch_errors import LaunchErrors
from ascend_conformance._running.placement import Placed
from ascend_conformance._running.targets import Target
from ascend_conformance._running.tracebacks import describe_error
from ascend_kernels import aclnn
from ascend_sim.internal import poisoning

_WARM_UP_CALLS = 3
_TIMED_CALLS = 21
# More than the L2 cache of any NPU or GPU.
_CACHE_BYTES = 512 << 20


class Device(Target):
    """The first NPU or GPU of this machine, as a target."""

    def __init__(self, kind: str, skips_task_queue: bool = False) -> None:
        super().__init__()
        self._kind = kind
        self._launch_errors = LaunchErrors()
        self._probe: task_queue.Probe | None = None
        if kind == "npu":
            self.versions[task_queue.VERSIONS_KEY] = task_queue.choose_level(skips_task_queue)
        try:
            if kind == "npu":
                importlib.import_module("torch_npu")
            self._runtime: Any = getattr(torch, kind)
            if not self._runtime.is_available():
                raise RuntimeError(f"torch.{kind}.is_available() is False")
        except Exception as error:
            raise UsageError(
                f"no usable {kind} device: {describe_error(error)}. Use --target sim to run without one"
            ) from None
        try:
            self._runtime.set_device(0)
            self.name = self._runtime.get_device_name(0)
            torch.ones(1).to(kind).cpu()
            if kind == "npu":
                self._probe = task_queue.Probe()
            self.finish()
        except RuntimeError as error:
            raise BrokenDevice(f"the {kind} device fails to copy one number: {describe_error(error)}") from None
        if kind == "npu":
            self.versions["CANN"] = aclnn.cann_version()
            self.is_stand_in = aclnn.is_stand_in()
            if self.is_stand_in:
                self.name = f"a stand-in for {self.name}, not an NPU"
        self._patches.enter_context(poisoning(self.guarding))

    def place(self, placed: Placed) -> None:
        placed.move_to(self._kind)

    def begin(self, config: int) -> None:
        super().begin(config)
        # An error in placing the inputs is the suite's own, and must not surface inside the implementation.
        self.finish()
        self._launch_errors.start()

    def swallowed_errors(self) -> list[Observation]:
        """Gives the errors that left Triton launches since `begin`."""
        return self._launch_errors.observations

    def release(self) -> None:
        """Frees cached device memory, so that one huge tensor does not stay reserved on a shared card."""
        if self._runtime.memory_reserved() > _CACHE_BYTES:
            self._runtime.empty_cache()

    def finish(self) -> None:
        """Waits for the device. Raises RuntimeError if this process can no longer run operators on it."""
        self._launch_errors.stop()
        self._runtime.synchronize()
        if self._probe is not None and not self._probe.is_alive():
            raise RuntimeError(
                "an operator failed in torch_npu's task queue, which has dropped every operator since then"
            )

    def time(self, call: Callable[[], object]) -> float:
        """Returns the median seconds of a call, between device events, with a cold cache and no poisoning."""
        if self.is_stand_in:
            return super().time(call)
        self._patches.close()
        flush = torch.zeros(_CACHE_BYTES, dtype=torch.int8, device=self._kind)
        times = []
        try:
            for _ in range(_WARM_UP_CALLS + _TIMED_CALLS):
                start = self._runtime.Event(enable_timing=True)
                end = self._runtime.Event(enable_timing=True)
                flush.zero_()
                start.record()
                call()
                end.record()
                self.finish()
                times.append(start.elapsed_time(end) / 1e3)
        finally:
            self._patches.enter_context(poisoning(self.guarding))
        return float(statistics.median(times[_WARM_UP_CALLS:]))
