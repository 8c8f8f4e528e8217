"""Reads the tables `[[tool.ascend-conformance.ascendc]]`, in which a project names its native code."""

import glob
import os
import re
from pathlib import Path

import msgspec

from ascend_sim._ascendc.compiling.recipe import Recipe
from ascend_sim._ascendc.operators.folders import OperatorFolder
from ascend_sim._session.findings import SetupError

HEADING = "[[tool.ascend-conformance.ascendc]]"
_MENTION = re.compile(rb"(?s)ascend[-_]conformance.*\bascendc\b")


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """One table. Tables with the same module or library are built together, each with its own settings."""

    module: str | None = None
    library: str | None = None
    operator: list[str] | str | None = None
    sources: list[str] | str = []
    include_dirs: list[str] | str = []
    defines: dict[str, str | int | float | bool] = {}
    auto_sync: bool | msgspec.UnsetType = msgspec.UNSET


def _listed(value: list[str] | str) -> list[str]:
    return [value] if isinstance(value, str) else value


class Project:
    """The tables of one pyproject.toml. Raises `SetupError` if one is wrong."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tables: list[Table] = []
        self.operator_folders: list[OperatorFolder] = []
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
            raise SetupError(f"{path}: begin each entry with {HEADING}")
        self._tables = [self._table(number, entry) for number, entry in enumerate(entries)]
        for number, table in enumerate(self._tables):
            for pattern in _listed(table.operator or []):
                for folder in self._matches(number, pattern):
                    self.operator_folders.append(self._operator_folder(number, folder))

    def _error(self, number: int, problem: object) -> SetupError:
        return SetupError(f"{self._path}: in entry {number + 1} of {HEADING}: {problem}")

    def _table(self, number: int, entry: object) -> Table:
        try:
            table = msgspec.convert(entry, Table)
        except msgspec.ValidationError as error:
            keys = ", ".join(field.encode_name for field in msgspec.structs.fields(Table))
            raise self._error(number, f"{error}. The keys are {keys}") from None
        if [table.module, table.library, table.operator].count(None) != 2:
            raise self._error(number, "give exactly one of `module`, `library` and `operator`")
        if table.module is not None and not all(part.isidentifier() for part in table.module.split(".")):
            raise self._error(number, f"{table.module!r} cannot be the name of a module")
        if not table.sources and not table.operator:
            raise self._error(number, "this entry needs `sources`")
        return table

    def has_table_for(self, key: str, name: str) -> bool:
        """Says whether a table names this module, this library's file or this operator's folder."""
        if key == "operator":
            return any(folder.path == Path(name) for folder in self.operator_folders)
        return any(name == os.path.basename(getattr(table, key) or "") for table in self._tables)

    def recipes_of_module(self, name: str) -> list[Recipe]:
        return [self._recipe(number) for number, table in enumerate(self._tables) if table.module == name]

    def recipes_of_library(self, file_name: str) -> list[Recipe]:
        names = [table.library and os.path.basename(table.library) for table in self._tables]
        return [self._recipe(number) for number, name in enumerate(names) if name == file_name]

    def _matches(self, number: int, pattern: str) -> list[Path]:
        found = sorted(glob.glob(pattern, root_dir=self._path.parent, recursive=True))
        if not found:
            raise self._error(number, f"no file matches {pattern!r}")
        return [self._path.parent / file for file in found]

    def _paths(self, number: int) -> tuple[list[Path], list[Path]]:
        """Returns a table's sources and its include folders."""
        table = self._tables[number]
        sources = [file for pattern in _listed(table.sources) for file in self._matches(number, pattern)]
        return sources, [self._path.parent / each for each in _listed(table.include_dirs)]

    def _recipe(self, number: int) -> Recipe:
        table = self._tables[number]
        try:
            return Recipe.checked(*self._paths(number), table.defines, table.auto_sync is not False)
        except (OSError, ValueError) as error:
            raise self._error(number, error) from None

    def _operator_folder(self, number: int, folder: Path) -> OperatorFolder:
        table = self._tables[number]
        auto_sync = None if table.auto_sync is msgspec.UNSET else table.auto_sync
        try:
            return OperatorFolder.checked(folder, *self._paths(number), table.defines, auto_sync)
        except (OSError, ValueError) as error:
            raise self._error(number, error) from None
