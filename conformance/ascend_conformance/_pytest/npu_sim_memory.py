"""The memory that one test may add to its process."""

import contextlib
import multiprocessing.util
import os
import resource
import subprocess
from collections.abc import Callable, Iterator
from typing import Any

import psutil

from ascend_sim.internal import Patches, allow_lazy_tensors

# The system counts what is reserved, such as the stacks of threads, and not only what is used.
_RESERVED_BYTES = 512 << 20


class MemoryAllowance:
    """Measures the growth of the resident memory, and has the system refuse a request that is far too large.

    A refused request is an exception in the test. Without it, one huge tensor would be filled until the system
    killed the process.
    """

    def __init__(self, most_bytes: float) -> None:
        self.most_bytes = most_bytes
        self._users_limits = resource.getrlimit(resource.RLIMIT_DATA)
        self._process: psutil.Process | None = None  # None until a test starts in this process
        self._resident_at_start = 0
        self._is_enforced = False

    def install(self, patches: Patches) -> None:
        """Exempts lazy tensors, and child processes. A child that met the limit would just seem to have failed."""

        def without_limit(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
            with self._lifted():
                return original(*arguments, **options)

        allow_lazy_tensors(patches, self._lifted)
        patches.wrap(subprocess.Popen, "_execute_child", without_limit)
        patches.wrap(multiprocessing.util, "spawnv_passfds", without_limit)
        os.register_at_fork(after_in_child=self._leave_in_child)

    def _leave_in_child(self) -> None:
        self.lift()
        self._process = None

    def start(self) -> None:
        self._process = psutil.Process()
        self._resident_at_start = self._process.memory_info().rss
        self.enforce()

    @property
    def used_bytes(self) -> int:
        return int(self._process.memory_info().rss) - self._resident_at_start if self._process else 0

    def enforce(self) -> None:
        """Limits new requests to what is left. Lazy tensors that exist by now do not count."""
        if self._process is None or self.most_bytes == float("inf"):
            return
        memory = self._process.memory_info()
        left = max(self.most_bytes - (memory.rss - self._resident_at_start), 0)
        limit = int(memory.data + left + _RESERVED_BYTES)
        users_limit, hard_limit = self._users_limits
        if users_limit == resource.RLIM_INFINITY or limit < users_limit:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard_limit))
            self._is_enforced = True

    def lift(self) -> None:
        if self._is_enforced:
            resource.setrlimit(resource.RLIMIT_DATA, self._users_limits)
            self._is_enforced = False

    @contextlib.contextmanager
    def _lifted(self) -> Iterator[None]:
        was_enforced = self._is_enforced
        self.lift()
        try:
            yield
        finally:
            if was_enforced:
                self.enforce()
