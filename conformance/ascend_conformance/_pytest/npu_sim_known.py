"""The ini option `npu_sim_known`: findings that a project accepts, each by its kind and its statement."""

import ast
import functools
import linecache
from collections.abc import Iterable

import pytest

from ascend_reports.internal import KINDS
from ascend_sim import Finding, Location

OPTION = "npu_sim_known"


def source_line(location: Location) -> str:
    return linecache.getline(*location).strip()


@functools.lru_cache(maxsize=64)
def _simple_statements(source: str) -> list[ast.stmt]:
    """Returns the statements of a file that have no statement inside them."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt) and not hasattr(node, "body")]


def whole_statement(location: Location) -> str | None:
    """Returns the statement at a location as one line, if it runs over several."""
    for node in _simple_statements("".join(linecache.getlines(location.file))):
        last_line = node.end_lineno or node.lineno
        if node.lineno < last_line and node.lineno <= location.line <= last_line:
            return ast.unparse(node)
    return None


def _normalised(source: str) -> str:
    """Writes a statement as `whole_statement` does, so that spaces, quotes and a last comma do not matter."""
    try:
        return ast.unparse(ast.parse(source))
    except SyntaxError:
        return source


def _locations_to_accept(finding: Finding) -> list[Location]:
    """Returns the locations that each need an entry."""
    if finding.location is None:
        return []
    # To accept two writes to one slot must not also accept a read of that slot on another line.
    if finding.kind == "race" and finding.other_location is not None:
        return [finding.location, finding.other_location]
    return [finding.location]


class KnownFindings:
    """The checked entries of the option, each of the form `KIND: LINE OF SOURCE` or `KIND: WHOLE STATEMENT`."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.entries: set[str] = set()
        self.used: set[str] = set()
        # A line for each used entry that is only a part of a statement.
        self.advice: set[str] = set()
        self._by_statement: dict[tuple[str, str], str] = {}
        for line in lines:
            kind, _, source = (part.strip() for part in line.partition(":"))
            if not source:
                raise pytest.UsageError(f"{OPTION}: `{line}` is not of the form `KIND: LINE OF SOURCE`")
            if kind not in KINDS:
                raise pytest.UsageError(f"{OPTION}: `{kind}` is no kind of finding; choose from {', '.join(KINDS)}")
            entry = f"{kind}: {source}"
            self.entries.add(entry)
            self._by_statement[kind, _normalised(source)] = entry

    def accept(self, finding: Finding) -> bool:
        """Says whether the entries accept a finding, and notes those that do."""
        locations = _locations_to_accept(finding)
        entries = [self._entry_at(finding.kind, location) for location in locations]
        if not entries or None in entries:
            return False
        self.used.update(filter(None, entries))
        return True

    def _entry_at(self, kind: str, location: Location) -> str | None:
        """Returns the entry that names the statement or the line at a location."""
        statement = whole_statement(location)
        if statement and (kind, statement) in self._by_statement:
            return self._by_statement[kind, statement]
        entry = f"{kind}: {source_line(location)}"
        if entry not in self.entries:
            return None
        if statement:
            self.advice.add(
                f"`{entry}` in {OPTION} is a part of a statement, so it may match other kernels too; "
                f"for {location}, write `{kind}: {statement}`"
            )
        return entry
