"""Results of lowering and compiling, kept on disk as JSON. An entry that cannot be read or written is a miss."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

_Entry = TypeVar("_Entry")
# Raise this when an entry's meaning changes.
_VERSION = "3"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()


def folder() -> Path:
    """Returns the cache's folder: `ASCEND_SIM_CACHE`, or else one in the user's cache folder."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("ASCEND_SIM_CACHE") or os.path.join(user_cache, "ascend-sim"))


def _path(key: str) -> Path:
    return folder() / _VERSION / key[:2] / f"{key}.json"


def read(key: str, schema: type[_Entry]) -> _Entry | None:
    try:
        return msgspec.json.decode(_path(key).read_bytes(), type=schema)
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def write(key: str, entry: object) -> None:
    """Stores an entry in one step, so that another process never reads half of it."""
    path = _path(key)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            partial.write(msgspec.json.encode(entry))
        os.replace(partial.name, path)


def get_or_compute(key: str, schema: type[_Entry], make: Callable[[], _Entry]) -> _Entry:
    """Returns the cached entry, or makes it and caches it."""
    cached = read(key, schema)
    if cached is not None:
        return cached
    entry = make()
    # What made a tool fail, such as a full disk, may have passed by the next run.
    if not getattr(entry, "failure", None):
        write(key, entry)
    return entry
