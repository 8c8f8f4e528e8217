"""Reads the tables `[[tool.ascend-conformance.ascendc]]`, in which a project names its native code."""

import glob
import os
import re
from pathlib import Path

import msgspec

from ascend_sim._ascendc.compiling.recipe import Recipe
from ascend_sim._session.findings import SetupError

_HEADING = "[[tool.ascend-conformance.ascendc]]"
_MENTION = re.compile(rb"(?s)ascend[-_]conformance.*\bascendc\b")


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """One table. Tables with the same module or library are built together, each with its own settings."""

    module: str | None = None
    library: str | None = None
    operator: str | None = None
    sources: list[str] | str = []
    include_dirs: list[str] | str = []
    defines: dict[str, str | int | float | bool] = {}
    auto_sync: bool = True


def _listed(value: list[str] | str) -> list[str]:
    return [value] if isinstance(value, str) else value


class Project:
    """The tables of one pyproject.toml. Raises `SetupError` if one is wrong."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tables: list[Table] = []
        content = path.read_bytes() if os.access(path, os.R_OK) else b""
        if not _MENTION.search(content):
            return
        try:
            tools = msgspec.toml.decode(content.decode("utf-8-sig")).get("tool", {})
            section = tools.get("ascend-conformance") or tools.get("ascend_conformance") or {}
            entries = section.get("ascendc", [])
        except (msgspec.DecodeError, ValueError, AttributeError) as error:
            raise SetupError(f"{path} is not valid TOML: {error}") from None
        if not isinstance(entries, list):
            raise SetupError(f"{path}: begin each entry with {_HEADING}")
        self._tables = [self._table(number, entry) for number, entry in enumerate(entries)]

    def _error(self, number: int, problem: object) -> SetupError:
        return SetupError(f"{self._path}: in entry {number + 1} of {_HEADING}: {problem}")

    def _table(self, number: int, entry: object) -> Table:
        try:
            table = msgspec.convert(entry, Table)
        except msgspec.ValidationError as error:
            keys = ", ".join(field.encode_name for field in msgspec.structs.fields(Table))
            raise self._error(number, f"{error}. The keys are {keys}") from None
        if [table.module, table.library, table.operator].count(None) != 2:
            raise self._error(number, "give exactly one of `module` and `library`")
        if table.operator is not None:
            raise self._error(number, "`operator` cannot be used yet. Call `ascendc.load_operator` instead")
        if table.module is not None and not all(part.isidentifier() for part in table.module.split(".")):
            raise self._error(number, f"{table.module!r} cannot be the name of a module")
        if not table.sources and table.operator is None:
            raise self._error(number, "this entry needs `sources`")
        return table

    def recipes_of_module(self, name: str) -> list[Recipe]:
        return [self._recipe(number) for number, table in enumerate(self._tables) if table.module == name]

    def recipes_of_library(self, file_name: str) -> list[Recipe]:
        names = [table.library and os.path.basename(table.library) for table in self._tables]
        return [self._recipe(number) for number, name in enumerate(names) if name == file_name]

    def _recipe(self, number: int) -> Recipe:
        table = self._tables[number]
        folder = self._path.parent
        sources = []
        for pattern in _listed(table.sources):
            found = sorted(glob.glob(pattern, root_dir=folder, recursive=True))
            if not found:
                raise self._error(number, f"no file matches {pattern!r}")
            sources += [folder / file for file in found]
        include_dirs = [folder / each for each in _listed(table.include_dirs)]
        try:
            return Recipe.checked(sources, include_dirs, table.defines, table.auto_sync)
        except (OSError, ValueError) as error:
            raise self._error(number, error) from None
