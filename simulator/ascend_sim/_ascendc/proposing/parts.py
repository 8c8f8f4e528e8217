"""What the readers of build files give: sources with their settings, and notes on what they could not work out."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

SOURCE_SUFFIXES = (".aicpu", ".asc", ".c", ".cc", ".cpp", ".cxx")
_SKIPPED_FOLDERS = {"__pycache__", "build", "node_modules", "site-packages"}
_UNKNOWN = re.compile("\0([^\0]*)\0")
# The simulator brings its own headers and settings for these.
_TOOLCHAIN = re.compile(r"ascend|cann|cmake_|torch|python|pybind|sysconfig|_abi\b", re.IGNORECASE)
_OTHER_CHIP = re.compile(r"(?<![a-z0-9])(ascend_?)?(950|310p|arch35|arch20)(?![a-z0-9])", re.IGNORECASE)


def unknown(name: str) -> str:
    """Gives the text that stands for a value which only the real build knows."""
    return f"\0{name}\0"


def unknown_names(text: str) -> list[str]:
    return _UNKNOWN.findall(text)


def without_unknowns(text: str) -> str:
    return _UNKNOWN.sub("", text)


def is_of_the_toolchain(name: str) -> bool:
    return bool(_TOOLCHAIN.search(name))


def is_for_another_chip(path: Path, root: Path) -> bool:
    """Says whether a path in the project names a chip that is neither the A2 nor the A3."""
    return bool(_OTHER_CHIP.search(os.path.relpath(path, root)))


def text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def files_in(root: Path) -> Iterator[Path]:
    """Yields a project's files in a fixed order, without hidden folders, environments and the products of builds."""
    for folder, subfolders, names in os.walk(root):
        if "pyvenv.cfg" in names:
            subfolders.clear()
            continue
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in _SKIPPED_FOLDERS)
        yield from (path for name in sorted(names) if (path := Path(folder, name)).is_file())


@dataclass
class Part:
    """Sources that are compiled with the same settings."""

    origin: str  # where the build files name it, for comments
    sources: list[Path] = field(default_factory=list)
    include_dirs: list[Path] = field(default_factory=list)
    defines: dict[str, str] = field(default_factory=dict)
    auto_sync: bool = True
    notes: list[str] = field(default_factory=list)

    def add_sources(self, names: Iterable[str], folder: Path) -> None:
        for name in names:
            if self._is_known(name, "source", may_be_the_toolchains=False) and name.endswith(SOURCE_SUFFIXES):
                self.sources.append(Path(os.path.normpath(folder / name)))

    def add_include_dirs(self, names: Iterable[str], folder: Path) -> None:
        for name in names:
            if self._is_known(name, "include folder"):
                self.include_dirs.append(Path(os.path.normpath(folder / name)))

    def add_defines(self, defines: Iterable[str]) -> None:
        for define in defines:
            name, has_value, value = define.removeprefix("-D").partition("=")
            if name and name != "_GLIBCXX_USE_CXX11_ABI" and self._is_known(define, "macro"):
                self.defines[name] = value if has_value else "1"

    def add_flags(self, flags: Iterable[str], folder: Path) -> None:
        """Takes what matters of a compiler's flags."""
        joined = re.sub(r"(?m)^(-[DI]|-isystem)\n", r"\1", "\n".join(flags))
        for flag in joined.splitlines():
            if flag.startswith("-D"):
                self.add_defines([flag])
            elif flag.startswith(("-I", "-isystem")):
                self.add_include_dirs([flag.removeprefix("-I").removeprefix("-isystem")], folder)
            elif flag.startswith("--cce-auto-sync") and self._is_known(flag, "flag", may_be_the_toolchains=False):
                self.auto_sync = not flag.lower().endswith(("=off", "=false"))

    def _is_known(self, text: str, what: str, may_be_the_toolchains: bool = True) -> bool:
        names = unknown_names(text)
        if names and not (may_be_the_toolchains and is_of_the_toolchain(names[0])):
            shown = _UNKNOWN.sub(r"<\1>", text)
            self.notes.append(f"The {what} {shown} is left out, because its value is known only during a build.")
        return not names


@dataclass
class Product:
    """A module, a library or an operator, with the parts that it is built from."""

    key: str  # "module", "library" or "operator", as in a table
    name: str
    parts: list[Part]
