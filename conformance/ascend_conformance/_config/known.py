"""The known-failure file."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ascend_conformance._config.toml import Table, read_text
from ascend_conformance._errors import UsageError, unknown
from ascend_conformance._model.clauses import split_clauses
from ascend_conformance._model.domain import Domain
from ascend_conformance._model.plan import Job, KnownFailureEntry
from ascend_conformance._naming import resolved
from ascend_conformance._operators import OPERATORS, operator_name, own_name
from ascend_reports import KINDS

FORMAT = 1


class Entry(NamedTuple):
    operators: set[str]  # a bare name may be both a built-in operator's and one of the user's
    implementations: set[str]  # resolved from the working folder, and from the file's
    known: KnownFailureEntry

    def covers(self, job: Job) -> bool:
        return job.operator in self.operators and resolved(job.implementation, Path()) in self.implementations


def _operators(text: str, in_use: Collection[str]) -> set[str]:
    """The user's own operator comes before a built-in of its name, which counts too only if it is in use."""
    if ":" in text:
        return {operator_name(text)}
    name = text if text in in_use else operator_name(text)
    return {each for each in (name, own_name(name)) if each in in_use} or {name}


def _entry(table: Table, place: str, in_use: Collection[str]) -> Entry:
    table.allow_only("operator", "implementation", "kind", "where", "line", "result", "reason", "link")
    operator, implementation, reason = (
        table.get(key, str, is_required=True).strip() for key in ("operator", "implementation", "reason")
    )
    kinds = [kind.strip().lower().replace("_", "-") for kind in table.strings("kind", is_required=True)]
    region, line = split_clauses(table.strings("where")), (table.get("line", str) or "").strip()
    key = "operator"
    try:
        operators = _operators(operator, in_use)
        key = "implementation"
        implementations = {resolved(implementation, folder) for folder in (Path(), table.path.parent)}
        key = "kind"
        for kind in (kind for kind in kinds if kind not in KINDS):
            raise unknown("kind", kind, KINDS)
        key = "where"
        # Only its child knows the axes of a user's operator.
        if operators <= OPERATORS.keys():
            Domain.of(OPERATORS[min(operators)].axes, region)
    except UsageError as error:
        raise table.error(key, error) from None
    results = [name.strip() for name in table.strings("result") if name.strip()]
    known = KnownFailureEntry(place, kinds, region, line, reason, table.get("link", str) or None, results)
    return Entry(operators, implementations, known)


def read_known(path: Path, in_use: Collection[str] = ()) -> list[Entry]:
    """`in_use` names the operators of the run and of the project."""
    file = Table(path, read_text(path))
    if (version := file.get("format", int)) not in (None, FORMAT):
        raise file.error("format", f"the file has format {version}, and this release reads format {FORMAT}: upgrade it")
    file.allow_only("format", "known")
    tables = file.tables("known")
    headers = [n + 1 for n, line in enumerate(file.text.split("\n")) if re.match(r"\s*\[\[\s*known\s*\]\]", line, re.I)]
    places = [
        f"{path}:{headers[n]}" if len(headers) == len(tables) else f"{path} entry {n + 1}" for n in range(len(tables))
    ]
    return [_entry(table, place, in_use) for table, place in zip(tables, places)]
