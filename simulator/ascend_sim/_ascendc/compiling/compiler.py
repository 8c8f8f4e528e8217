"""Finds a clang, and runs it."""

import functools
import importlib.metadata
import importlib.util
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ascend_sim._session.findings import SetupError

# The folder of our C++. The compiler runs in it, so that what is cached does not depend on where it is installed.
ROOT = Path(__file__).resolve().parents[1]
OLDEST_CLANG = 15
MISSING_COMPILER = (
    f"Ascend C kernels need clang {OLDEST_CLANG} or later, and none was found. "
    "Install one, or install this package with its `ascendc` extra, which brings one."
)
# The tools of binutils that read what the compiler made.
_BINUTILS = ("addr2line", "objdump", "readelf", "c++filt", "ld")


@dataclass(frozen=True)
class Compiler:
    """A clang that uses the system's C++ library, as torch does."""

    command: tuple[str, ...]
    description: str

    def run(self, arguments: Sequence[str | Path], source: str = "") -> subprocess.CompletedProcess[str]:
        """Runs the compiler, with `source` as its standard input."""
        return run_tool([*self.command, *arguments], source)


def run_tool(command: Sequence[str | Path], given: str = "") -> subprocess.CompletedProcess[str]:
    """Runs a tool, and returns what it printed. Its messages are in English, since they are parsed."""
    return subprocess.run(
        command,
        input=given,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        cwd=ROOT,
        env={**os.environ, "LC_ALL": "C"},
    )


def _system_clang() -> Compiler | None:
    for name in ("clang++", *(f"clang++-{major}" for major in range(30, OLDEST_CLANG - 1, -1))):
        if path := shutil.which(name):
            version = re.search(r"clang version ((\d+)[\d.]*)", run_tool([path, "--version"]).stdout)
            if version and int(version[2]) >= OLDEST_CLANG:
                return Compiler((path,), f"clang {version[1]}")
    return None


def _clang_of_zig() -> Compiler | None:
    """Returns the clang inside the `ziglang` package. Its `c++` command would use another C++ library than torch."""
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        return None
    folder = Path(spec.origin).parent
    target = f"--target={platform.machine()}-linux-gnu"
    command = (str(folder / "zig"), "clang", target, "-resource-dir", str(folder / "lib"))
    return Compiler(command, f"the clang of ziglang {importlib.metadata.version('ziglang')}")


@functools.cache
def find_compiler() -> Compiler | None:
    return _system_clang() or _clang_of_zig()


@functools.cache
def require_compiler() -> Compiler:
    """Returns the compiler. Raises `SetupError` if it or one of its tools is missing."""
    compiler = find_compiler()
    if compiler is None:
        raise SetupError(MISSING_COMPILER)
    for tool in _BINUTILS:
        if shutil.which(tool) is None:
            raise SetupError(f"Ascend C kernels need `{tool}`, which was not found. Install g++, which brings it.")
    return compiler
