"""The memory that one test may add to its process."""

import contextlib
import multiprocessing.util
import os
import resource
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ascend_sim.internal import Patches, allow_lazy_tensors

# The system counts what is reserved, such as the stacks of threads, and not only what is used.
_RESERVED_BYTES = 512 << 20


class _Memory(NamedTuple):
    """The memory of this process, in bytes."""

    resident: int
    writable: int  # what the system's limit counts

    @classmethod
    def now(cls) -> "_Memory":
        # psutil would call `open`, which the running test may have mocked.
        _size, resident, _shared, _text, _library, writable, _dirty = Path("/proc/self/statm").read_bytes().split()
        return cls(int(resident) * resource.getpagesize(), int(writable) * resource.getpagesize())


class MemoryAllowance:
    """Measures the growth of the resident memory, and has the system refuse a request that is far too large.

    A refused request is an exception in the test. Without it, one huge tensor would be filled until the system
    killed the process.
    """

    def __init__(self, most_bytes: float) -> None:
        self.most_bytes = most_bytes
        self._users_limits = resource.getrlimit(resource.RLIMIT_DATA)
        self._resident_at_start: int | None = None  # None until a test starts in this process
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
        self._resident_at_start = None

    def start(self) -> None:
        self._resident_at_start = _Memory.now().resident
        self.enforce()

    @property
    def used_bytes(self) -> int:
        return _Memory.now().resident - (self._resident_at_start or 0)

    def enforce(self) -> None:
        """Limits new requests to what is left. Lazy tensors that exist by now do not count."""
        if self._resident_at_start is None or self.most_bytes == float("inf"):
            return
        memory = _Memory.now()
        left = max(self.most_bytes - (memory.resident - self._resident_at_start), 0)
        limit = int(memory.writable + left + _RESERVED_BYTES)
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
