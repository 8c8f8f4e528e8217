"""Names of the form FILE.py:NAME and MODULE:NAME."""

import hashlib
import os
from pathlib import Path

from ascend_conformance._errors import UsageError


def _split(text: str, folder: Path) -> tuple[Path | str, str]:
    source, _, name = text.rpartition(":")
    if not source or not name:
        raise UsageError(f"{text} is not of the form FILE.py:NAME or MODULE:NAME")
    is_file = source.lower().endswith(".py") or "/" in source
    return folder / os.path.expanduser(source) if is_file else source, name


def split_implementation(text: str, folder: Path = Path()) -> tuple[Path | str, str]:
    """Gives the file or the module's name, and the name in it."""
    source, name = _split(text, folder)
    if isinstance(source, Path) and not os.path.isfile(source):
        raise UsageError(f"{text}: there is no file {source}")
    return source, name


def resolved(text: str, folder: Path) -> str:
    """The same for every way of naming one file."""
    source, name = _split(text, folder)
    return f"{os.path.realpath(source) if isinstance(source, Path) else source}:{name}"


def rebased(text: str, old: Path, new: Path) -> str:
    """Rewrites a FILE.py:NAME that starts from one folder, so that it starts from another."""
    source, name = split_implementation(text, old)
    return f"{os.path.relpath(source, new)}:{name}" if isinstance(source, Path) else text


def builtin_kernel(operator: str) -> str:
    return f"ascend_kernels:{operator}"


def builtin_ascend_c_kernel(operator: str) -> str:
    return f"ascend_kernels.ascendc:{operator}"


def file_digest(text: str) -> str | None:
    """Tells two machines' copies apart, whatever their line ends. None for a module, or if there is no such file."""
    source, _ = _split(text, Path())
    try:
        return hashlib.sha256(source.read_bytes().replace(b"\r", b"")).hexdigest() if isinstance(source, Path) else None
    except OSError:
        return None
