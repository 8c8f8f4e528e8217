"""What the thread that runs a test is doing, and for how long, as the budget needs to know it."""

import contextlib
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from time import monotonic  # The running test may mock `time.monotonic`.
from types import FrameType
from typing import Any

import psutil
import pytest


def clock_of(thread: threading.Thread) -> float:
    """Gives a clock in seconds that stands still while a thread waits for a core, as it does on a busy machine."""
    try:
        _running, waiting, _turns = Path(f"/proc/self/task/{thread.native_id}/schedstat").read_text().split()
    except OSError:  # Some sandboxes lack this file.
        return monotonic()
    return monotonic() - int(waiting) / 1e9


def cpu_seconds_of_others() -> float:
    """Gives the CPU time of the threads other than the calling one, and of the child processes."""
    seconds = time.process_time() - time.thread_time()
    process = psutil.Process()
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            times = child.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    times = process.cpu_times()
    return float(seconds + times.children_user + times.children_system)


def is_in_a_test(innermost: FrameType) -> bool:
    """Says whether pytest would take an exception that is raised here as the outcome of a phase."""
    catcher = vars(pytest.CallInfo)["from_call"].__func__.__code__
    callers = [frame.f_code for frame, _ in traceback.walk_stack(innermost)][1:]
    return catcher in callers


def trace_lines(frame: FrameType, at_line: Callable[[FrameType], None]) -> None:
    """Has a function called before each line that a frame runs from now on. It replaces the thread's tracer."""

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            at_line(frame)
        return trace

    frame.f_trace = trace
    # A frame's own tracer is called only while the thread has one.
    sys.settrace(lambda *event: None)


def is_importing(thread: threading.Thread, test_file: str) -> bool:
    """Says whether a thread is importing a module, other than the test's own file."""
    for frame, _ in traceback.walk_stack(sys._current_frames()[thread.ident or 0]):
        code = frame.f_code
        if code.co_name.startswith("pytest_"):
            break
        if code.co_name == "<module>" and code.co_filename != test_file and frame.f_globals.get("__spec__"):
            return True
    return False
