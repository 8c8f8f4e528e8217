"""Reads what native code a project builds for Ascend, so that an unbuilt library can be told from a typo."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ascend_sim._session.launching import innermost_line_outside

_ROOT_FILES = ("CMakeLists.txt", "pyproject.toml", "setup.py")
_BUILD_FILES = ("CMakeLists.txt", "setup.py")
_SOURCE_SUFFIXES = (".asc", ".cc", ".cpp", ".cxx")
_SKIPPED_FOLDERS = ("__pycache__", "build", "node_modules", "site-packages", "third_party")
# How many folders below the project's root a build file may lie.
_BUILD_FILE_DEPTH = 4

_NAMES_ASCEND = re.compile(r"ascend|torch_npu", re.IGNORECASE)
_EXTENSION = re.compile(r"""Extension\(\s*(?:name\s*=\s*)?["']([\w.]+)["']""")
_CMAKE_MODULE = re.compile(r"(?:pybind11|nanobind)_add_module\s*\(\s*(\w+)")
_CMAKE_LIBRARY = re.compile(r"(?:add|ascendc)_library\s*\(\s*([\w-]+)\s+(?:SHARED|MODULE)|OUTPUT_NAME\s+\"?([\w-]+)")
_CMAKE_VARIABLE = re.compile(r"set\s*\(\s*(\w+)\s+\"?([\w-]+)\"?\s*\)")
_TORCH_LIBRARY = re.compile(r"\bTORCH_LIBRARY(?:_FRAGMENT|_EXPAND)*\s*\((.+),\s*\w+\s*\)")
_DEFINITION = re.compile(r"\.def\(\s*(?:TORCH_SELECTIVE_SCHEMA\(\s*)?\"(?:\w+::)?(\w+)")


def _project_root(path: Path) -> Path | None:
    """Returns the top folder of the checkout that holds a path, or None if it is in none."""
    root = None
    for folder in (path, *path.parents):
        if any(os.path.isfile(folder / name) for name in _ROOT_FILES):
            root = folder
        if os.path.exists(folder / ".git"):
            return folder
    return root


def _with_variables_expanded(cmake: str) -> str:
    for name, value in _CMAKE_VARIABLE.findall(cmake):
        cmake = cmake.replace(f"${{{name}}}", value)
    return cmake


def _text_of(path: Path) -> str:
    """Returns nothing for a file that cannot be read, such as a broken link."""
    try:
        return path.read_text("utf-8", errors="replace")
    except OSError:
        return ""


class ProjectBuild:
    """The native modules and libraries that a project's build files for Ascend name, and their operators."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._extensions: set[str] = set()
        self._cmake_modules: set[str] = set()
        self._libraries: set[str] = set()
        for path in self._files(depth=_BUILD_FILE_DEPTH):
            if path.name in _BUILD_FILES:
                self._read_build_file(_text_of(path))

    def builds_module(self, name: str, package_folders: Sequence[Path]) -> bool:
        """CMake does not say which package a module is for. So that must be one of the project's own, or none."""
        is_own = "." not in name or any(map(self._holds, package_folders))
        return name in self._extensions or (is_own and name.rpartition(".")[2] in self._cmake_modules)

    def builds_library(self, file_name: str) -> bool:
        stem = file_name.partition(".")[0]
        extensions = {name.rpartition(".")[2] for name in self._extensions}
        names = self._libraries | self._cmake_modules | extensions
        return stem in names or stem.removeprefix("lib") in names

    def defines_operator(self, namespace: str, name: str) -> bool:
        return (namespace, name) in self._operators

    def _holds(self, folder: Path) -> bool:
        return folder.absolute().is_relative_to(self._root) and "site-packages" not in folder.parts

    def _read_build_file(self, text: str) -> None:
        if not _NAMES_ASCEND.search(text):
            return
        text = _with_variables_expanded(text)
        self._extensions.update(_EXTENSION.findall(text))
        self._cmake_modules.update(_CMAKE_MODULE.findall(text))
        self._libraries.update(target or output for target, output in _CMAKE_LIBRARY.findall(text))

    @functools.cached_property
    def _operators(self) -> set[tuple[str, str]]:
        """The namespace and the name of each operator that the C++ sources define."""
        operators: set[tuple[str, str]] = set()
        for path in self._files():
            if path.suffix not in _SOURCE_SUFFIXES:
                continue
            # The pieces alternate: a namespace, then the text up to the next one.
            pieces = _TORCH_LIBRARY.split(_text_of(path))[1:]
            for argument, block in zip(pieces[::2], pieces[1::2]):
                for namespace in self._namespaces(argument):
                    operators.update((namespace, name) for name in _DEFINITION.findall(block))
        return operators

    def _namespaces(self, argument: str) -> set[str]:
        """Returns what the first argument of TORCH_LIBRARY may stand for. Projects join names with a macro."""
        joined = "".join(re.findall(r"\b(\w+)\b(?!\s*\()", argument))
        if "TORCH_EXTENSION_NAME" not in joined:
            return {joined}
        modules = self._extensions | self._cmake_modules
        return {joined.replace("TORCH_EXTENSION_NAME", name.rpartition(".")[2]) for name in modules}

    def _files(self, depth: int | None = None) -> Iterator[Path]:
        for folder, subfolders, names in os.walk(self._root):
            if len(Path(folder).relative_to(self._root).parts) == depth:
                subfolders.clear()
            subfolders[:] = [name for name in subfolders if not name.startswith(".") and name not in _SKIPPED_FOLDERS]
            yield from (Path(folder, name) for name in names)


@functools.cache
def _project(root: Path) -> ProjectBuild:
    return ProjectBuild(root)


def projects_at(paths: Sequence[Path]) -> list[ProjectBuild]:
    """Returns the projects that hold these paths, the calling code and the working directory."""
    caller = innermost_line_outside(("ascend_sim", "importlib", "_frozen_importlib", "torch"))
    callers = [Path(caller.file)] if caller else []
    try:
        roots = [_project_root(path.absolute()) for path in (*paths, *callers, Path())]
    except FileNotFoundError:  # The working directory has been removed.
        return []
    return [_project(root) for root in dict.fromkeys(roots) if root is not None]
