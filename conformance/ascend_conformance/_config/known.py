"""Reads the known-failure file."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ascend_conformance._config.toml import Table, read_text
from ascend_conformance._errors import unknown
from ascend_conformance._model.clauses import split_clauses
from ascend_conformance._model.domain import Domain
from ascend_conformance._model.plan import Job, KnownFailureEntry
from ascend_conformance._naming import resolved
from ascend_conformance._operators import OPERATORS, operator_name, own_name
from ascend_reports.internal import KINDS

FORMAT = 1
_HEADER = re.compile(r"\s*\[\[\s*known\s*\]\]", re.IGNORECASE)


class Entry(NamedTuple):
    """A known failure, and the jobs that it is for."""

    operators: set[str]  # a bare name may be both a built-in operator's and one of the user's
    implementations: set[str]  # resolved from the working folder, and from the file's
    known: KnownFailureEntry

    def covers(self, job: Job) -> bool:
        return job.operator in self.operators and resolved(job.implementation, Path()) in self.implementations


def _operators(text: str, in_use: Collection[str]) -> set[str]:
    """Gives the operators that a name means. The user's own comes first; a built-in counts too if it is in use."""
    if ":" in text:
        return {operator_name(text)}
    name = text if text in in_use else operator_name(text)
    return {each for each in (name, own_name(name)) if each in in_use} or {name}


def _entry(table: Table, place: str, in_use: Collection[str]) -> Entry:
    """Reads and checks one `[[known]]` table."""
    table.allow_only("operator", "implementation", "kind", "where", "line", "result", "reason", "link")
    operator = table.required_text("operator")
    implementation = table.required_text("implementation")
    reason = table.required_text("reason")
    kinds = [kind.strip().lower().replace("_", "-") for kind in table.strings("kind", is_required=True)]
    region = split_clauses(table.strings("where"))
    line = (table.get("line", str) or "").strip()
    with table.errors_at("operator"):
        operators = _operators(operator, in_use)
    with table.errors_at("implementation"):
        implementations = {resolved(implementation, folder) for folder in (Path(), table.path.parent)}
    for kind in kinds:
        if kind not in KINDS:
            raise table.error("kind", unknown("kind", kind, KINDS))
    # Only a child process knows the axes of a user's operator.
    if operators <= OPERATORS.keys():
        with table.errors_at("where"):
            Domain.of(OPERATORS[min(operators)].axes, region)
    results = [name.strip() for name in table.strings("result") if name.strip()]
    known = KnownFailureEntry(place, kinds, region, line, reason, table.get("link", str) or None, results)
    return Entry(operators, implementations, known)


def read_known(path: Path, in_use: Collection[str] = ()) -> list[Entry]:
    """Reads a known-failure file. `in_use` names the operators of the run and of the project."""
    file = Table(path, read_text(path))
    if (version := file.get("format", int)) not in (None, FORMAT):
        raise file.error("format", f"the file has format {version}, and this release reads format {FORMAT}: upgrade it")
    file.allow_only("format", "known")
    tables = file.tables("known")
    places = _places(file, len(tables))
    return [_entry(table, place, in_use) for table, place in zip(tables, places)]


def _places(file: Table, count: int) -> list[str]:
    """Names each entry by the line of its header, or by its number if the headers cannot be found."""
    lines = [number for number, line in enumerate(file.text.split("\n"), 1) if _HEADER.match(line)]
    if len(lines) == count:
        return [f"{file.path}:{line}" for line in lines]
    return [f"{file.path} entry {number}" for number in range(1, count + 1)]
