"""Reads `[tool.ascend-conformance]` in the nearest pyproject.toml."""

import difflib
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from ascend_conformance._config.toml import Table, read_text
from ascend_conformance._environment import nearest_project_file
from ascend_conformance._errors import UsageError
from ascend_conformance._model.clauses import split_clauses
from ascend_conformance._model.domain import Domain
from ascend_conformance._model.plan import Job
from ascend_conformance._naming import rebased
from ascend_conformance._operators import OPERATORS, operator_name

_NAMES = ("ascend-conformance", "ascend_conformance")
_MENTION = re.compile(rb"(?im)^[^#=\n]*ascend[-_]conformance\W{0,2}\s*[=.\]]")


@dataclass
class Project:
    """What a project's pyproject.toml says to check."""

    path: Path | None = None
    jobs: list[Job] = field(default_factory=list)
    known: Path | None = None


def _job(table: Table) -> Job:
    """Reads and checks one entry of `implementations`."""
    table.allow_only("operator", "implementation", "only")
    operator = table.required_text("operator")
    implementation = table.required_text("implementation")
    only = split_clauses(table.strings("only"))
    with table.errors_at("implementation"):
        implementation = rebased(implementation, table.path.parent, Path())
    with table.errors_at("operator"):
        name = operator_name(operator)
        declaration = rebased(operator, table.path.parent, Path()) if ":" in operator else None
    if declaration is None:
        with table.errors_at("only"):
            Domain.of(OPERATORS[name].axes, only)
    return Job(name, implementation, only, declaration=declaration)


def _read(path: Path, is_needed: bool) -> Table | None:
    """Reads the file. A broken one is ignored, unless it names the suite, or is needed and cannot be opened."""
    try:
        return Table(path, read_text(path))
    except UsageError:
        if os.access(path, os.R_OK):
            # Without its NULs, UTF-16 can be searched too.
            content = path.read_bytes().replace(b"\0", b"").replace(b"\r", b"\n")
            is_needed = bool(_MENTION.search(content))
        if is_needed:
            raise
        return None


def _refuse_near_misses(table: Table, valid: Collection[str]) -> None:
    """Refuses a misspelt name of the suite's table, which would leave a bare `run` to pass on other kernels."""
    for key in table:
        if key.lower() not in valid and difflib.get_close_matches(key.lower(), _NAMES, cutoff=0.85):
            raise table.error(key, f"unknown table {key!r}; did you mean [tool.{_NAMES[0]}]?")


def find_project(start: Path, is_needed: bool = True) -> Project:
    """Reads the nearest pyproject.toml from `start` upwards. It `is_needed` if nothing else says what to check."""
    nearest = nearest_project_file(start)
    file = _read(Path(os.path.relpath(nearest)), is_needed) if nearest else None
    if file is None:
        return Project()
    tools = file.table("tool")
    _refuse_near_misses(file, ())
    _refuse_near_misses(file.table("tools"), ())
    _refuse_near_misses(tools, _NAMES)
    section = tools.table(next((name for name in _NAMES if tools.get(name, dict) is not None), _NAMES[0]))
    # The simulator reads `ascendc` itself.
    section.allow_only("implementations", "known", "ascendc")
    known = section.get("known", str)
    jobs = [_job(table) for table in section.tables("implementations")]
    return Project(file.path, jobs, file.path.parent / known if known else None)
