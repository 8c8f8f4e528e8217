"""Stops a test that is too large to simulate, or that hangs.

A thread watches the test's time and memory. When either is used up, it sends a signal, whose handler raises an
exception in the test. If the test is inside one long call of native code, the handler cannot run. Large matrix
products and large allocations are therefore refused beforehand, and for the rest the process is given up.
"""

import ctypes
import math
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import NoReturn

from ascend_conformance._pytest.npu_sim.errors import TOO_LARGE, Hang, OverBudget
from ascend_conformance._pytest.npu_sim.loops import LoopWatch
from ascend_conformance._pytest.npu_sim.memory import MemoryAllowance
from ascend_conformance._pytest.npu_sim.threads import (
    clock_of,
    cpu_seconds_of_others,
    is_importing,
    is_in_a_test,
    trace_lines,
)
from ascend_conformance._running.tracebacks import users_caller
from ascend_sim.internal import Patches, foresee_products, is_in_long_loop

GIB = 1 << 30
# pytest-timeout has SIGALRM.
_SIGNAL = signal.SIGRTMIN + 3
_TICK_SECONDS = 0.05
_SECONDS_BETWEEN_SIGNALS = 2.0
_LEAST_GRACE_SECONDS = 5.0
# A kernel's loop that looks endless gets this much more, so that the simulator can reach its limit of steps.
_LONG_LOOP_SECONDS = 60.0
# A process that uses a smaller share of a core than this is only waiting.
_IDLE_SHARE = 0.005
# An estimate is rough, so a product is refused only if it needs this many times the time that is left.
_ESTIMATE_MARGIN = 1.5


class Budget:
    """The time and the memory that each phase of a test may take. 0 means no limit.

    `give_up` is called from the watching thread, with the reason, if the test cannot be stopped.
    """

    def __init__(self, seconds: float, gibibytes: float) -> None:
        self._seconds = seconds or math.inf
        self._memory = MemoryAllowance(gibibytes * GIB or math.inf)
        self._activity = "host"
        self._launching_thread: int | None = None
        self._watcher: threading.Thread | None = None
        self._has_ended = threading.Event()
        self._spent = 0.0
        self._excess: str | None = None  # what is used up
        self._is_idle = False
        self._earlier_children = multiprocessing.active_children()
        self._users_tracer = sys.gettrace()  # such as that of coverage.py
        self._has_watched_loop = False
        # Why the phase was stopped as too large. It is kept here, since the test may catch the exception.
        self.overrun: str | None = None

    def install(self, patches: Patches) -> None:
        if self._seconds < math.inf:
            foresee_products(patches, self._seconds_for_a_product, self._refuse_product)
        if self._memory.most_bytes < math.inf:
            self._memory.install(patches)
        if threading.current_thread() is threading.main_thread():
            patches.callback(signal.signal, _SIGNAL, signal.signal(_SIGNAL, self._interrupt))

    def on_activity(self, activity: str) -> None:
        """Follows the simulator. The system's limit is off during its work, which maps much that it never uses."""
        self._activity = activity
        self._launching_thread = None if activity == "host" else threading.get_ident()
        if activity != "host":
            self._memory.lift()
        elif self._watcher is not None:
            self._memory.enforce()

    def start(self, test_file: Path, give_up: Callable[[str], NoReturn]) -> None:
        """Begins to watch a phase that the calling thread runs."""
        self.overrun = None
        self._excess = None
        self._spent = 0.0
        self._is_idle = False
        self._has_watched_loop = False
        self._activity = "host"
        self._has_ended = threading.Event()
        self._earlier_children = multiprocessing.active_children()
        self._users_tracer = sys.gettrace()
        self._memory.start()
        arguments = (threading.current_thread(), str(test_file), give_up)
        self._watcher = threading.Thread(target=self._watch, args=arguments, name="npu-sim budget", daemon=True)
        self._watcher.start()

    def stop(self) -> None:
        """Ends the watch, if one is going on."""
        watcher = self._watcher
        self._watcher = None
        self._has_ended.set()
        self._memory.lift()
        if watcher is not None and self._excess is not None:
            sys.settrace(self._users_tracer)
            self._end_new_children()
        if watcher is not None:
            watcher.join()

    def _end_new_children(self) -> None:
        """Ends the processes of a test that was stopped. Python would wait for them at its exit."""
        if self.overrun is None and not self._is_idle:
            return
        for child in multiprocessing.active_children():
            if child not in self._earlier_children:
                child.kill()

    def _watch(self, thread: threading.Thread, test_file: str, give_up: Callable[[str], NoReturn]) -> None:
        """Runs in the watching thread."""
        self._wait_for_excess(thread, test_file)
        grace = max(_LEAST_GRACE_SECONDS, self._seconds)
        deadline = clock_of(thread) + grace
        signalled_at = -math.inf
        while not self._has_ended.is_set():
            now = clock_of(thread)
            if now > deadline or self._memory.used_bytes > 2 * self._memory.most_bytes + GIB:
                self._memory.lift()
                give_up(f"{TOO_LARGE}: {self._excess}, and could not be interrupted")
            if self._activity == "compiling":
                deadline = now + grace
            elif now > signalled_at + _SECONDS_BETWEEN_SIGNALS:
                signalled_at = now
                self._signal(thread)
            self._has_ended.wait(_TICK_SECONDS)

    def _wait_for_excess(self, thread: threading.Thread, test_file: str) -> None:
        """Returns when the phase has ended, or has used up its time or its memory."""
        last_tick = clock_of(thread)
        cpu_at_half_time = None
        while not self._has_ended.wait(_TICK_SECONDS):
            now = clock_of(thread)
            # These are done once and then cached, so they would make the outcome depend on the order of tests.
            if self._activity != "compiling" and not is_importing(thread, test_file):
                self._spent += now - last_tick
            last_tick = now
            if cpu_at_half_time is None and self._spent > self._seconds / 2:
                cpu_at_half_time = cpu_seconds_of_others()
            if self._memory.used_bytes > self._memory.most_bytes:
                self._excess = f"it took more than {self._memory.most_bytes / GIB:g} GiB (--npu-sim-memory)"
                return
            if self._spent > self._seconds + (_LONG_LOOP_SECONDS if is_in_long_loop() else 0):
                cpu_seconds = cpu_seconds_of_others() - (cpu_at_half_time or 0)
                is_measured = self._activity == "host" and self._spent < 1.5 * self._seconds
                self._is_idle = is_measured and cpu_seconds < _IDLE_SHARE * self._seconds / 2
                self._excess = f"it was still running after {self._seconds:g} s (--npu-sim-seconds)"
                return

    def _signal(self, thread: threading.Thread) -> None:
        if thread is threading.main_thread():
            signal.pthread_kill(thread.ident or 0, _SIGNAL)
        # Only the main thread gets signals. A launch in another one would hold up the launches of later tests.
        if self._launching_thread not in (None, threading.main_thread().ident):
            self.overrun = self.overrun or f"{TOO_LARGE}: {self._excess}"
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self._launching_thread or 0), ctypes.py_object(OverBudget)
            )

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        """Handles the signal, in the test's own thread."""
        __tracebackhide__ = True
        if self._watcher is None or self._excess is None or frame is None or not is_in_a_test(frame):
            return
        if frame.f_lineno is None:
            # The jump at the end of a loop may be on no line, and pytest cannot show a traceback through that.
            trace_lines(frame, self._act_on_excess)
        else:
            self._act_on_excess(frame)

    def _act_on_excess(self, frame: FrameType) -> None:
        """Stops the test. If it is in a `while` loop, that is first watched for a moment."""
        __tracebackhide__ = True
        if self._is_idle:
            raise Hang(f"it only waited, and did not end within {self._seconds:g} s (--npu-sim-seconds)")
        if self._spent > self._seconds and not self._has_watched_loop:
            self._has_watched_loop = True
            if LoopWatch.start(frame, self._end_loop):
                return
        self._stop_test(self._excess or "")

    def _end_loop(self, is_endless: bool) -> None:
        if is_endless:
            raise Hang("this `while` loop never ends: its variables are the same at every turn")
        self._stop_test(self._excess or "")

    def _stop_test(self, excess: str) -> NoReturn:
        __tracebackhide__ = True
        doing = "in host code" if self._activity == "host" else "in a launch"
        place = " at ".join(filter(None, [doing, users_caller()]))
        self.overrun = self.overrun or f"{TOO_LARGE}: {excess}, {place}"
        raise OverBudget(self.overrun)

    def _seconds_for_a_product(self) -> float:
        if self._watcher is None:
            return math.inf
        return _ESTIMATE_MARGIN * max(self._seconds - self._spent, 1)

    def _refuse_product(self, seconds: float) -> None:
        limit = f"the limit is {self._seconds:g} s (--npu-sim-seconds)"
        self._stop_test(f"a matrix product would take about {seconds:,.0f} s, and {limit}")
