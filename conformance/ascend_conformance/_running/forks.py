"""Keeps a process that users' code forks from going on as a second copy of the suite."""

import contextlib
import os
import sys
import traceback
from types import TracebackType


class EndsForks:
    """A context that only the process that entered it leaves. A process that was forked inside it ends there."""

    def __enter__(self) -> None:
        self._process = os.getpid()

    def __exit__(self, kind: object, error: BaseException | None, frames: TracebackType | None) -> None:
        if os.getpid() == self._process:
            return
        code = 1
        try:
            code = _exit_code(error)
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
        finally:
            os._exit(code)


def _exit_code(error: BaseException | None) -> int:
    """Prints what Python prints when a program ends in this way, and gives the code that it exits with."""
    if error is None:
        return 0
    if not isinstance(error, SystemExit):
        traceback.print_exception(error)
        return 1
    if error.code is None:
        return 0
    if isinstance(error.code, int):
        return error.code & 0xFF
    print(error.code, file=sys.stderr)
    return 1


def keep_from_forks(descriptor: int) -> None:
    """Closes a file descriptor to every process that this one starts from now on."""
    os.set_inheritable(descriptor, False)
    is_replaced = False

    def replace_with_null() -> None:
        nonlocal is_replaced
        if is_replaced:
            return
        # The number stays taken, since the object that owns it would otherwise close some other file.
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, descriptor, inheritable=False)
        os.close(null)
        is_replaced = True

    os.register_at_fork(after_in_child=replace_with_null)
