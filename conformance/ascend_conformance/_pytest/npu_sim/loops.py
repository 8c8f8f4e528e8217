"""Tells an endless `while` loop in host code from a slow one: its variables are the same at every turn."""

import ast
import linecache
import time
import traceback
import types
from collections.abc import Callable

import torch

from ascend_conformance._pytest.npu_sim.threads import trace_lines
from ascend_conformance._running.tracebacks import is_users

_FEWEST_TURNS = 3
_SHORTEST_WATCH_SECONDS = 0.5
_MOST_ELEMENTS = 1 << 16
_PLAIN = (bool, int, float, str, bytes, type(None), torch.dtype, torch.device)
_LIBRARY_CODE = (types.BuiltinFunctionType, types.ModuleType)


def _state_of(value: object) -> object:
    """Gives something that is equal to an earlier result only if the value has not changed since."""
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, torch.Tensor) and value.numel() <= _MOST_ELEMENTS:
        return repr(value.tolist())
    if isinstance(value, (list, tuple)) and len(value) <= _MOST_ELEMENTS:
        return [_state_of(item) for item in value]
    is_kernel = type(value).__module__.startswith("triton.")
    if isinstance(value, _LIBRARY_CODE) or is_kernel:
        return id(value)
    # Anything else, such as an iterator or a function of the user's, may change in a way that cannot be seen.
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
    around = [loop for loop in own if loop.lineno <= (frame.f_lineno or 0) <= (loop.end_lineno or 0)]
    return max(around, key=lambda loop: loop.lineno, default=None)


class LoopWatch:
    """Follows one loop for a moment. `decide` is then called with True if it never ends, and must raise."""

    def __init__(self, frame: types.FrameType, loop: ast.While, decide: Callable[[bool], None]) -> None:
        self._first_line = loop.body[0].lineno
        self._names = sorted({node.id for node in ast.walk(loop) if isinstance(node, ast.Name)})
        self._decide = decide
        self._first_state: list[object] | None = None
        self._turns = 0
        self._started = time.monotonic()
        trace_lines(frame, self._at_line)

    @classmethod
    def start(cls, innermost: types.FrameType, decide: Callable[[bool], None]) -> "LoopWatch | None":
        """Watches the innermost `while` loop of the user's on a stack, if there is one."""
        for frame, _ in traceback.walk_stack(innermost):
            if frame.f_code.co_name.startswith("pytest_"):
                break
            if loop := _loop_around(frame):
                innermost.f_trace = None
                return cls(frame, loop, decide)
        return None

    def _at_line(self, frame: types.FrameType) -> None:
        if frame.f_lineno != self._first_line:
            return
        variables = frame.f_globals | dict(frame.f_locals)
        state = [_state_of(variables.get(name)) for name in self._names]
        self._first_state = self._first_state or state
        self._turns += 1
        if state != self._first_state:
            self._decide(False)
        elif self._turns >= _FEWEST_TURNS and time.monotonic() > self._started + _SHORTEST_WATCH_SECONDS:
            self._decide(True)
