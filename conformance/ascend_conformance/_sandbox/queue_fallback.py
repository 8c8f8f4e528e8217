"""Runs cases with torch_npu's task queue as the user has it, until a case fails that would fail without it too.

A binding that misuses the queue is wrong only with the queue on, so a check must start that way. But there a failed
launch surfaces at some later line and spoils the process, which would make a fault hard to place and slow to shrink.
"""

from msgspec.structs import replace

from ascend_conformance._running.results import CaseResult
from ascend_conformance._running.setup import Loaded
from ascend_conformance._running.task_queue import OFF, VERSIONS_KEY
from ascend_conformance._sandbox.client import Sandbox
from ascend_conformance._sandbox.protocol import Request


def _error_kinds(result: CaseResult) -> set[str]:
    return {observation.kind for observation in result.observations if observation.is_error}


def _shows_the_same(first: CaseResult, second: CaseResult) -> bool:
    return first.status == second.status and _error_kinds(first) <= _error_kinds(second)


class QueueFallback(Sandbox):
    """A sandbox that can switch the task queue off. On a target without one, it is a plain `Sandbox`."""

    _has_queue = False
    # Whether a valid case has been run both ways, and whether it then failed both ways.
    _has_compared = False
    _stays_off = False

    def load(self) -> Loaded:
        loaded = super().load()
        self._has_queue |= loaded.versions.get(VERSIONS_KEY, OFF) != OFF
        return loaded

    def run(self, request: Request) -> CaseResult:
        if not request.case.invalid:
            self._skip_queue(self._stays_off)
        result = super().run(request)
        was_queued = self._has_queue and not self._setup.skips_task_queue
        if not (was_queued and result.needs_restart and request.action == "judge"):
            return result
        if request.case.invalid:
            # The queue delays a refusal until after the call, where it cannot be told from a device error.
            return self._run_without_queue(request)
        if self._has_compared:
            return result
        self._has_compared = True
        unqueued = self._run_without_queue(request)
        self._stays_off = _shows_the_same(result, unqueued)
        return unqueued if self._stays_off else result

    def _run_without_queue(self, request: Request) -> CaseResult:
        self._skip_queue(True)
        return super().run(request)

    def _skip_queue(self, skips: bool) -> None:
        """Switches the queue off or on. A process reads the setting only once, so a change ends the child."""
        if skips != self._setup.skips_task_queue:
            self._setup = replace(self._setup, skips_task_queue=skips)
            self.close()
