"""Runs cases in a child process, and replaces the child after a crash, a hang or a device error."""

import signal
import time
from collections import defaultdict
from typing import TypeVar

import msgspec

from ascend_conformance._errors import BrokenDevice, NotRunnable, NotSimulated, UsageError
from ascend_conformance._model.observation import Observation
from ascend_conformance._running.results import CaseResult
from ascend_conformance._running.setup import Loaded, Setup
from ascend_conformance._running.tracebacks import location_in_dump
from ascend_conformance._sandbox.processes import Child, ForkServer
from ascend_conformance._sandbox.protocol import Request, receive, send

_Reply = TypeVar("_Reply")
_POLL_SECONDS = 0.05
_SLOW_WORK_SECONDS = 600.0
# A library of Ascend C kernels can take this long on its first use.
_COMPILING_SECONDS = 3600.0
_SHORTEST_LOAD_TIMEOUT = 60.0
_LONGEST_LOG_TAIL = 300
# As multiples of the timeout.
_FIRST_CALL = 6
_SIMULATION = 12
# After a hang, a call may take this many times as long as the slowest one that returned.
_SLOWEST_CALLS_AFTER_A_HANG = 20
_WORK = {
    "suite": "the suite or the reference was running",
    "compiling": "a kernel was being compiled",
    "simulating": "the simulator was running a kernel",
}
_TROUBLES = {
    "usage": UsageError,
    "not_runnable": NotRunnable,
    "not_simulated": NotSimulated,
    "broken_device": BrokenDevice,
}


class _Lost(Exception):
    """The child crashed or hung before it replied."""

    def __init__(self, result: CaseResult) -> None:
        self.result = result


class Sandbox:
    """Runs one implementation in a child process, so that nothing that it does can end the check."""

    def __init__(self, server: ForkServer, setup: Setup, timeout: float) -> None:
        self._server = server
        self._setup = setup
        self._timeout = timeout
        self._child: Child | None = None
        self._is_interrupted = False
        self._has_hung = False
        self._first_call: float | None = None
        self._slowest_call = 0.0
        self._spent: defaultdict[str, float] = defaultdict(float)  # seconds of this request, by activity
        self.is_warm = False  # whether this child has completed a call
        self.lost_seconds = 0.0  # on crashes, hangs and the restarts after them
        self.load_seconds = 0.0  # the slowest load so far
        self.unexplained_crashes: list[str] = []  # the reason given for each crash outside the implementation's code

    def load(self) -> Loaded:
        """Starts a child, and loads the implementation in it."""
        self._child = Child(self._server)
        self.is_warm = False
        # The clock starts once the child exists: the fork server's own start is no part of a restart.
        start = time.monotonic()
        try:
            loaded = self._ask(self._setup, Loaded, max(_SHORTEST_LOAD_TIMEOUT, _FIRST_CALL * self._timeout))
        except _Lost as lost:
            reason = lost.result.reason or lost.result.observations[0].message
            raise UsageError(f"cannot import {self._setup.implementation}: {reason}") from None
        self.load_seconds = max(self.load_seconds, time.monotonic() - start)
        if loaded.error:
            raise _TROUBLES[loaded.trouble](loaded.error)
        return loaded

    def close(self) -> int:
        """Ends the child, and gives its exit code. The next request starts a new one."""
        child = self._child
        self._child = None
        return child.end() if child else 0

    def twin(self, server: ForkServer) -> "Sandbox":
        """Gives a sandbox for the same implementation on another server. It knows how long a first call takes."""
        twin = Sandbox(server, self._setup, self._timeout)
        twin._first_call = self._first_call
        return twin

    def learn_from(self, twin: "Sandbox") -> None:
        """Takes over what a twin's crash or hang has cost and shown."""
        self.lost_seconds += twin.lost_seconds
        self.unexplained_crashes += twin.unexplained_crashes
        self._has_hung |= twin._has_hung
        self._slowest_call = max(self._slowest_call, twin._slowest_call)

    def interrupt(self) -> None:
        """Makes the present request and all later ones raise `InterruptedError`. Another thread may call this."""
        self._is_interrupted = True

    def run(self, request: Request) -> CaseResult:
        """Runs one request. A crash or a hang comes back as a result too."""
        if self._is_interrupted:
            raise InterruptedError
        start = time.monotonic()
        was_warm = self._child is not None and self.is_warm
        try:
            if self._child is None:
                self.load()
            result = self._ask(request, CaseResult, self._timeout_for_call())
        except _Lost as lost:
            result = lost.result
        except UsageError as error:
            result = CaseResult(
                status="inconclusive", reason=f"the child could not be restarted: {error}", needs_restart=True
            )
        if result.status == "not_runnable":
            raise NotRunnable(result.reason)
        if result.needs_restart:
            self.close()
            # Only on a card that recovers can a device error be blamed on the implementation.
            if result.broke_the_device:
                self._reload_after(result)
        elif was_warm:
            self._slowest_call = max(self._slowest_call, self._spent["host"])
        # An implementation may build itself on the first call that it does not decline.
        elif result.status != "declined":
            self.is_warm = True
            self._first_call = max(self._first_call or 0, self._spent["host"])
        if result.needs_restart or (not was_warm and self.lost_seconds):
            self.lost_seconds += time.monotonic() - start
        return result

    def _reload_after(self, result: CaseResult) -> None:
        try:
            self.load()
        except (BrokenDevice, UsageError) as error:
            cause = "; ".join(observation.message for observation in result.observations)
            raise BrokenDevice(f"the card did not recover ({error}) after this: {cause}") from None

    def _timeout_for_call(self) -> float:
        """Gives the seconds that the next call may take. A first call gets more, and a call after a hang gets less."""
        steady = self._timeout
        if self._has_hung:
            steady = min(steady, max(1.0, _SLOWEST_CALLS_AFTER_A_HANG * self._slowest_call))
        if self.is_warm:
            return steady
        if self._first_call is None:
            return steady if self._has_hung else _FIRST_CALL * self._timeout
        return steady + 2 * self._first_call

    def _ask(self, message: object, schema: type[_Reply], timeout: float) -> _Reply:
        """Sends a message and waits for the reply. `timeout` limits the time in the implementation's own host code."""
        child = self._child
        assert child is not None
        limits = {"host": timeout, "simulating": _SIMULATION * self._timeout}
        self._spent.clear()
        self._server.forget_output()
        try:
            send(child.channel, message)
            while not child.has_replied(_POLL_SECONDS):
                if self._is_interrupted:
                    raise InterruptedError
                if child.has_died:
                    raise EOFError
                activity = child.activity
                self._spent[activity] += _POLL_SECONDS
                limit = limits.get(activity, _SLOW_WORK_SECONDS)
                if child.stated_activity == "compiling":
                    limit = _COMPILING_SECONDS
                if self._spent[activity] > limit:
                    raise _Lost(self._timed_out(child, activity, limit))
            return receive(child.channel, schema)
        except InterruptedError:
            raise
        except (EOFError, OSError, msgspec.DecodeError):
            raise _Lost(self._crashed(child)) from None

    def _timed_out(self, child: Child, activity: str, limit: float) -> CaseResult:
        """Ends a child that took too long. That is a hang only if the implementation's own code was running."""
        child.dump_stack()
        self.close()
        if activity != "host":
            doing = "being prepared" if activity == "suite" else activity
            reason = f"a case was still {doing} after {limit:g} s"
            return CaseResult(status="inconclusive", reason=f"{reason}; see --timeout and --only", needs_restart=True)
        self._has_hung = True
        message = f"the call did not return in time (--timeout {self._timeout:g})"
        observation = Observation(kind="hang", message=message, location=location_in_dump(self._server.stack_dump()))
        return CaseResult(observations=[observation], needs_restart=True)

    def _crashed(self, child: Child) -> CaseResult:
        """Describes a child's death. It is the implementation's crash only if its own code was running."""
        # The channel closes a moment before the process has ended with its own code.
        time.sleep(0.01)
        code = self.close()
        if code == -signal.SIGKILL:
            return CaseResult(
                status="inconclusive", reason="the child was killed, most likely for lack of memory", needs_restart=True
            )
        ending = f"died of {_signal_name(-code)}" if code < 0 else f"exited with code {code}"
        location = location_in_dump(self._server.stack_dump())
        printed = " ".join(self._server.output.tail().strip().splitlines()[-2:])[-_LONGEST_LOG_TAIL:]
        log_tail = f", after printing: {printed}" if printed else ""
        if child.stated_activity == "host":
            observation = Observation(
                kind="crash", message=f"the process {ending}{log_tail}", location=location, variety=ending
            )
            return CaseResult(observations=[observation], needs_restart=True)
        place = f" at {location}" if location else ""
        reason = (
            f"the process {ending}{place} while {_WORK[child.stated_activity]}{log_tail}. "
            "That is a fault there, unless the implementation damaged memory earlier"
        )
        self.unexplained_crashes.append(reason)
        return CaseResult(status="inconclusive", reason=reason, needs_restart=True)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:  # real-time signals have no names
        return f"signal {number}"
