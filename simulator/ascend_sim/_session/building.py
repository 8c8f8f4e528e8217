"""Native code that is compiled on the user's machine, once, and then kept in the cache."""

import atexit
import contextlib
import fcntl
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from ascend_sim._session import cache

_FOLDER_VARIABLE = "ASCEND_SIM_BUILDS"


def _remove(folder: str, owner: int) -> None:
    """Removes a temporary folder, unless this is only a process that was forked from its owner."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def builds_folder() -> Path:
    """Returns the folder for builds. If the cache cannot be written, it is one that lasts as long as this process."""
    folder = Path(os.environ.get(_FOLDER_VARIABLE) or cache.folder() / "builds").absolute()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    temporary = tempfile.mkdtemp(prefix="ascend-sim-")
    atexit.register(_remove, temporary, owner=os.getpid())
    # The processes that this one starts then find its builds.
    os.environ[_FOLDER_VARIABLE] = temporary
    return Path(temporary)


def built_once(name: str, build: Callable[[Path], None], progress: str = "") -> Path:
    """Returns the file `name` among the builds. If it is missing, `build` is called with a path to write it to.

    The name must hold a digest of all that the file is made from. Of several processes, one builds and the rest wait.
    """
    file = builds_folder() / name
    if file.exists():
        return file
    with open(file.with_name(f"{name}.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not file.exists():
            if progress:
                print(progress, file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
                partial = Path(scratch, name)
                build(partial)
                partial.replace(file)
    return file
