"""Keeps the end of what the fork server and its children print."""

import os
import re
import sys
import time
from multiprocessing.connection import wait
from typing import Any

_TAIL_BYTES = 16_384
# The most that a pipe holds on Linux, so that one read empties it.
_PIPE_BYTES = 1 << 20
# The simulator prints such lines during a long build, and the user should see them.
_PROGRESS = re.compile(rb"^Compiling .* The result is cached\.$", re.MULTILINE)


class Output:
    """A pipe of which only the last bytes are kept, so that endless printing fills neither the disk nor memory.

    Native code and subprocesses write to it too. A writer waits while the pipe is full, so use `wait_for` to wait.
    """

    def __init__(self) -> None:
        self._reader, self.writer = os.pipe()
        os.set_blocking(self._reader, False)
        self._tail = b""

    def close(self) -> None:
        os.close(self._reader)
        os.close(self.writer)

    def wait_for(self, source: Any, seconds: float) -> bool:
        """Reads the pipe until `source`, a socket or a connection, has data. False if the time ran out first."""
        deadline = time.monotonic() + seconds
        while True:
            ready = wait([source, self._reader], max(deadline - time.monotonic(), 0))
            if source in ready:
                return True
            self._read()
            if time.monotonic() >= deadline:
                return False

    def clear(self) -> None:
        self._read()
        self._tail = b""

    def tail(self) -> str:
        self._read()
        return self._tail.decode(errors="replace")

    def _read(self) -> None:
        try:
            printed = os.read(self._reader, _PIPE_BYTES)
        except BlockingIOError:
            return
        for line in _PROGRESS.findall(printed):
            print(line.decode(errors="replace"), file=sys.stderr)
        self._tail = (self._tail + printed)[-_TAIL_BYTES:]
