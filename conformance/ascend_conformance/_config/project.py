"""`[tool.ascend-conformance]` in the nearest pyproject.toml."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from ascend_conformance._cases.domain import Domain, split_clauses
from ascend_conformance._config.toml import Table, read_text
from ascend_conformance._errors import UsageError
from ascend_conformance._operators import OPERATORS, operator_name
from ascend_conformance._plan import Job, split_implementation

_NAMES = ("ascend-conformance", "ascend_conformance")


@dataclass
class Project:
    path: Path | None = None
    jobs: list[Job] = field(default_factory=list)
    known: Path | None = None


def _from_here(text: str, folder: Path) -> str:
    source, name = split_implementation(text, folder)
    return f"{os.path.relpath(source)}:{name}" if isinstance(source, Path) else text


def _job(table: Table) -> Job:
    table.allow_only("operator", "implementation", "only")
    operator, implementation = (table.get(key, str, is_required=True).strip() for key in ("operator", "implementation"))
    only, key = split_clauses(table.strings("only")), "implementation"
    try:
        implementation = _from_here(implementation, table.path.parent)
        key = "operator"
        name, declaration = (
            operator_name(operator),
            _from_here(operator, table.path.parent) if ":" in operator else None,
        )
        key = "only"
        if declaration is None:
            Domain.of(OPERATORS[name].axes, only)
    except UsageError as error:
        raise table.error(key, error) from None
    return Job(name, implementation, only, declaration=declaration)


def find_project(start: Path) -> Project:
    found = (folder / "pyproject.toml" for folder in (start.absolute(), *start.absolute().parents))
    path = next(filter(os.path.isfile, found), None)
    # A file that does not speak of the suite is none of its business, even if it is broken.
    if (
        path is None
        or not os.access(path, os.R_OK)
        or not re.search(rb"(?im)^[^#=]*ascend[-_]conformance\W{0,2}\s*[=.\]]", path.read_bytes())
    ):
        return Project()
    path = Path(os.path.relpath(path))
    tools = Table(path, read_text(path)).table("tool")
    section = tools.table(next((name for name in _NAMES if tools.get(name, dict) is not None), _NAMES[0]))
    section.allow_only("implementations", "known")
    known = section.get("known", str)
    return Project(path, [_job(table) for table in section.tables("implementations")], known and path.parent / known)
