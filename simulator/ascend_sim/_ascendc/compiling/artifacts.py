"""Files that the compiler makes. Each is made once, even if many processes want it, and is named by its inputs."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from ascend_sim._ascendc.compiling.compiler import require_compiler
from ascend_sim._session import cache
from ascend_sim._session.building import builds_folder, built_once
from ascend_sim._session.session import Session

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# A build that ends sooner than this prints nothing.
_QUIET_SECONDS = 3.0
_SECONDS_BETWEEN_LINES = 10.0


def path_of(suffix: str, *inputs: object) -> Path:
    """Returns where the cache keeps the file that is made from these inputs."""
    key = cache.digest(require_compiler().description, suffix, *inputs)[:32]
    return builds_folder() / f"ascendc-{key}{suffix}"


def make_once(path: Path, make: Callable[[Path], Any]) -> Path:
    """Returns `path`. If it is missing, `make` writes it under another name, while other processes wait."""
    return built_once(path.name, make)


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Tells the simulation that the block compiles, so that its time does not count as a hang."""
    with Session.active.activity("compiling") if Session.active else contextlib.nullcontext():
        yield


def _show(line: str) -> None:
    """Writes to the standard error. While pytest captures that, the line goes to the terminal, if there is one."""
    if type(sys.stderr).__module__.startswith("_pytest"):
        with contextlib.suppress(OSError), open("/dev/tty", "w") as terminal:
            terminal.write(line)
    else:
        sys.stderr.write(line)


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item], what: str) -> list[_Result]:
    """Does the work for each item, on `MAX_JOBS` threads or one for each core. A long wait shows its progress."""
    items = list(items)
    threads = int(os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0)))
    with compiling(), ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(work, item) for item in items]
        ended = threading.Event()

        def show_progress() -> None:
            shown = None
            next_line = 0.0
            while not ended.wait(_QUIET_SECONDS):
                done = sum(future.done() for future in futures)
                if done != shown and time.monotonic() >= next_line:
                    next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
                    shown = done
                    _show(f"Compiling {what}: {done} of {len(items)} done. The result is cached.\n")

        threading.Thread(target=show_progress, daemon=True).start()
        try:
            return [future.result() for future in futures]
        finally:
            ended.set()
            pool.shutdown(cancel_futures=True)
