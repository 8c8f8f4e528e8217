"""The section that `--npu-sim` adds to pytest's summary."""

import textwrap
from collections.abc import Iterable, Iterator

from ascend_conformance._model.source import line_at, statement_at
from ascend_conformance._pytest.npu_sim.findings import EXPECTED, Bug
from ascend_conformance._pytest.npu_sim.judge import explain
from ascend_conformance._pytest.npu_sim.known import OPTION, line_of_option, sides_of
from ascend_conformance._pytest.npu_sim.phases import OUTSIDE_ANY_TEST
from ascend_reports import Check, Finding
from ascend_reports.internal import count_tests, coverage_by_file, fate_of

_MOST_LISTED = 50
_MOST_ENTRIES = 10


class Summary:
    """Writes the lines of the section. Long lists are cut short, unless pytest was given -v."""

    def __init__(self, check: Check, bugs: list[Bug], is_strict: bool, is_verbose: bool) -> None:
        self._check = check
        self._bugs = bugs
        self._is_strict = is_strict
        self._is_verbose = is_verbose

    def lines(self) -> Iterator[str]:
        check = self._check
        yield from self._first(self._coverage())
        yield from self._first(f"not checked: {reason}" for reason in check.not_checked)
        yield from self._first(self._remarks())
        yield from self._known_failures()
        yield from self._first(self._entries_to_add(), _MOST_ENTRIES)
        yield from self._without_kernel()
        yield from self._inconclusive()
        for bug in self._bugs:
            if OUTSIDE_ANY_TEST in bug.tests and bug.sighting.is_fault:
                yield f"FAILED outside any test: {explain(bug.sighting.observation)}"
        if check.launches:
            yield f"{check.launches} launches ran on a {check.device}, none on an NPU"
        else:
            yield f"no kernel was launched: 0 launches ran on a {check.device}, so no kernel was checked"
        yield f"tests: {count_tests(check)}"
        if check.reason and all(test.outcome != "inconclusive" for test in check.tests):
            yield f"{check.verdict}: {check.reason}"

    def _first(self, lines: Iterable[str], most: int = _MOST_LISTED) -> list[str]:
        distinct = list(dict.fromkeys(lines))
        if self._is_verbose or len(distinct) <= most:
            return distinct
        return [*distinct[:most], f"  and {len(distinct) - most:,} more; -v and the report have them all"]

    def _coverage(self) -> Iterator[str]:
        for file in coverage_by_file(self._check):
            if file.lines_never_run:
                yield f"kernel lines that never ran: {file.name}:{file.listed_never_run()}"
            if file.branches_never_taken:
                yield f"branch never taken: {file.name}:{', '.join(file.branches_never_taken)}"

    def _fails(self, finding: Finding) -> bool:
        return finding.known is None and (self._is_strict or finding.severity == "error")

    def _remarks(self) -> Iterator[str]:
        """Gives a line for each finding that failed no test."""
        for finding in self._check.findings:
            heading = f"{finding.kind} at {finding.location}"
            if finding.known in (EXPECTED, f"accepted by {OPTION}"):
                yield f"{finding.known}: {heading}"
            elif finding.known:
                yield f"known: {heading}: {' '.join(filter(None, [finding.known, finding.link]))}"
            elif not self._fails(finding):
                yield f"warning: {heading}"

    def _known_failures(self) -> Iterator[str]:
        """Says what became of each entry."""
        for entry in self._check.known:
            line = line_of_option(entry.place)
            if line is None:
                yield f"known failure: {fate_of(entry, self._check)}"
            elif not entry.failing:
                yield f"not met, though {OPTION} lists it: {line}"
        yield from dict.fromkeys(advice for bug in self._bugs for advice in _advice_on_lines(bug))

    def _entries_to_add(self) -> Iterator[str]:
        for finding in filter(self._fails, self._check.findings):
            if finding.known_entry is None:
                continue
            heading = "To mark this as a known failure, add this to your --npu-sim-known file:"
            entry = textwrap.indent(finding.known_entry, "    ")
            yield f"{finding.severity} {finding.kind} at {finding.location or finding.tests[0]}\n  {heading}\n{entry}"

    def _without_kernel(self) -> Iterator[str]:
        tests = [f"  {test.id}" for test in self._check.tests if test.outcome == "no_kernel"]
        if tests:
            yield f"{len(tests)} tests passed but launched no kernel, so they checked none:"
            yield from self._first(tests)

    def _inconclusive(self) -> Iterator[str]:
        tests = [f"  {test.id}: {test.reason}" for test in self._check.tests if test.outcome == "inconclusive"]
        if tests:
            yield f"{len(tests)} tests are inconclusive, since the simulator could not run them:"
            yield from self._first(tests)


def _advice_on_lines(bug: Bug) -> Iterator[str]:
    """Warns of an entry that names one line of a longer statement, such as `tl.store(`."""
    for side in sides_of(bug.sighting.observation):
        location = side.location
        for entry in bug.sighting.entries:
            if location and entry.line == line_at(location) != statement_at(location):
                wanted = statement_at(location)
                if line_of_option(entry.place):
                    wanted = f"{side.kind}: {wanted}"
                yield (
                    f"{entry.place} has a part of a statement, so it may match other kernels too; "
                    f"for {location}, write `{wanted}`"
                )
