"""Reads the known-failure file."""

import functools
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


class EntryForTests(NamedTuple):
    """A known failure of a project's own tests, for `pytest --npu-sim`."""

    tests: list[str]  # node ids, or their folders, files or functions; `*` stands for any text
    known: KnownFailureEntry

    def covers(self, node_id: str) -> bool:
        return any(_id_pattern(test).match(node_id) for test in self.tests)


@functools.cache
def _id_pattern(test: str) -> re.Pattern[str]:
    """Makes the pattern for a node id and all that lies under it. Brackets are plain text, as in pytest's ids."""
    parts = test.removeprefix("./").removesuffix("/").split("*")
    # xdist's `--dist loadgroup` adds `@GROUP` to an id.
    return re.compile(".*".join(map(re.escape, parts)) + r"($|/|::|\[|@)", re.DOTALL)


def _operators(text: str, in_use: Collection[str]) -> set[str]:
    """Gives the operators that a name means. The user's own comes first; a built-in counts too if it is in use."""
    if ":" in text:
        return {operator_name(text)}
    name = text if text in in_use else operator_name(text)
    return {each for each in (name, own_name(name)) if each in in_use} or {name}


def _known_failure(table: Table, place: str) -> KnownFailureEntry:
    """Reads and checks what an entry excuses."""
    reason = table.required_text("reason")
    kinds = [kind.strip().lower().replace("_", "-") for kind in table.strings("kind", is_required=True)]
    for kind in kinds:
        if kind not in KINDS:
            raise table.error("kind", unknown("kind", kind, KINDS))
    region = split_clauses(table.strings("where"))
    line = (table.get("line", str) or "").strip()
    results = [name.strip() for name in table.strings("result") if name.strip()]
    return KnownFailureEntry(place, kinds, region, line, reason, table.get("link", str) or None, results)


def _entry(table: Table, place: str, in_use: Collection[str]) -> Entry:
    """Reads and checks a `[[known]]` table that is about an operator."""
    operator = table.required_text("operator")
    implementation = table.required_text("implementation")
    known = _known_failure(table, place)
    with table.errors_at("operator"):
        operators = _operators(operator, in_use)
    with table.errors_at("implementation"):
        implementations = {resolved(implementation, folder) for folder in (Path(), table.path.parent)}
    # Only a child process knows the axes of a user's operator.
    if operators <= OPERATORS.keys():
        with table.errors_at("where"):
            Domain.of(OPERATORS[min(operators)].axes, known.region)
    return Entry(operators, implementations, known)


def _is_for_tests(table: Table) -> bool:
    """Says whether a table is about a project's tests. It is, unless it names an operator or an implementation."""
    has_operator = any(table.get(key, str) is not None for key in ("operator", "implementation"))
    return table.get("test", str, list) is not None or not has_operator


def _entry_for_tests(table: Table, place: str) -> EntryForTests:
    """Reads and checks a `[[known]]` table that is about a project's tests."""
    if table.get("test", str, list) is None:
        raise table.error(None, "this entry needs `operator` and `implementation`, or else `test`")
    for key in ("operator", "implementation", "where", "result"):
        if table.strings(key):
            raise table.error(key, f"an entry with `test` cannot have `{key}`, which is for the check of an operator")
    tests = [test.strip() for test in table.strings("test", is_required=True)]
    if not all(tests):
        raise table.error("test", 'test may not be empty; write "*" for every test')
    return EntryForTests(tests, _known_failure(table, place))


def _tables(path: Path) -> list[tuple[Table, str]]:
    """Gives each `[[known]]` table of a file, with its place."""
    file = Table(path, read_text(path))
    if (version := file.get("format", int)) not in (None, FORMAT):
        raise file.error("format", f"the file has format {version}, and this release reads format {FORMAT}: upgrade it")
    file.allow_only("format", "known")
    tables = file.tables("known")
    for table in tables:
        table.allow_only("operator", "implementation", "test", "kind", "where", "line", "result", "reason", "link")
    return list(zip(tables, _places(file, len(tables))))


def read_known(path: Path, in_use: Collection[str] = ()) -> list[Entry]:
    """Reads a file's entries for operators. `in_use` names the operators of the run and of the project."""
    entries = []
    for table, place in _tables(path):
        if _is_for_tests(table):
            _entry_for_tests(table, place)  # It is only checked.
        else:
            entries.append(_entry(table, place, in_use))
    return entries


def read_known_for_tests(path: Path) -> list[EntryForTests]:
    """Reads a file's entries for a project's own tests."""
    return [_entry_for_tests(table, place) for table, place in _tables(path) if _is_for_tests(table)]


def _places(file: Table, count: int) -> list[str]:
    """Names each entry by the line of its header, or by its number if the headers cannot be found."""
    lines = [number for number, line in enumerate(file.text.split("\n"), 1) if _HEADER.match(line)]
    if len(lines) == count:
        return [f"{file.path}:{line}" for line in lines]
    return [f"{file.path} entry {number}" for number in range(1, count + 1)]
