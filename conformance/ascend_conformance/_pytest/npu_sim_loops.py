"""Tells an endless `while` loop in host code from a slow one: its variables are the same at every turn."""

import ast
import linecache
import sys
import time
import traceback
import types
from collections.abc import Callable
from typing import Any

import torch

from ascend_conformance._running.tracebacks import is_users

_FEWEST_TURNS = 3
_SHORTEST_WATCH_SECONDS = 0.5
_MOST_ELEMENTS = 1 << 16
_PLAIN = (bool, int, float, str, bytes, type(None), torch.dtype, torch.device)
_CODE = (types.FunctionType, types.BuiltinFunctionType, types.ModuleType, type)


def _state_of(value: object) -> object:
    """Gives something that is equal to an earlier result only if the value has not changed since."""
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, torch.Tensor) and value.numel() <= _MOST_ELEMENTS:
        return repr(value.tolist())
    if isinstance(value, (list, tuple)) and len(value) <= _MOST_ELEMENTS:
        return [_state_of(item) for item in value]
    is_kernel = type(value).__module__.startswith("triton.")
    if isinstance(value, _CODE) or is_kernel:
        return id(value)
    # Anything else, such as an iterator, may change in a way that cannot be seen.
    return object()


def _loop_around(frame: types.FrameType) -> ast.While | None:
    """Gives the innermost `while` loop that a frame of the user's is in."""
    if not is_users(frame.f_code.co_filename):
        return None
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except SyntaxError:
        return None
    loops = [node for node in ast.walk(tree) if isinstance(node, ast.While)]
    own = [loop for loop in loops if loop.lineno >= frame.f_code.co_firstlineno]
    around = [loop for loop in own if loop.lineno <= frame.f_lineno <= (loop.end_lineno or 0)]
    return max(around, key=lambda loop: loop.lineno, default=None)


class LoopWatch:
    """Follows one loop for a moment. `decide` is then called in its frame, with True if it never ends."""

    def __init__(self, frame: types.FrameType, loop: ast.While, decide: Callable[[bool], None]) -> None:
        self._frame = frame
        self._first_line = loop.body[0].lineno
        self._names = sorted({node.id for node in ast.walk(loop) if isinstance(node, ast.Name)})
        self._decide = decide
        self._first_state: list[object] | None = None
        self._turns = 0
        self._started = time.monotonic()
        self._earlier_tracer = sys.gettrace()
        frame.f_trace = self._trace
        # A frame's own tracer is called only while the thread has one.
        sys.settrace(lambda *event: None)

    @classmethod
    def start(cls, innermost: types.FrameType, decide: Callable[[bool], None]) -> "LoopWatch | None":
        """Watches the innermost `while` loop of the user's on a stack, if there is one."""
        for frame, _ in traceback.walk_stack(innermost):
            if frame.f_code.co_name.startswith("pytest_"):
                break
            if loop := _loop_around(frame):
                return cls(frame, loop, decide)
        return None

    def stop(self) -> None:
        self._frame.f_trace = None
        sys.settrace(self._earlier_tracer)

    def _trace(self, frame: types.FrameType, event: str, argument: object) -> Any:
        if event != "line" or frame.f_lineno != self._first_line:
            return self._trace
        variables = frame.f_globals | dict(frame.f_locals)
        state = [_state_of(variables.get(name)) for name in self._names]
        self._first_state = self._first_state or state
        self._turns += 1
        if state != self._first_state:
            self._decide(False)
        elif self._turns >= _FEWEST_TURNS and time.monotonic() > self._started + _SHORTEST_WATCH_SECONDS:
            self._decide(True)
        return self._trace
