"""The source of the kernels that ran, with the lines that no check reached."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ascend_reports._coverage import coverage_by_file
from ascend_reports._results import Check, Results

# Lines around a kernel's statements, which hold its signature and its comments.
_CONTEXT_LINES = 6
# A project's tests can launch thousands of kernels, and the page must stay usable.
_MOST_LINES = 20_000


class KernelLines(NamedTuple):
    """The numbers of the kernel lines of one file."""

    run: set[int]
    never_run: set[int]

    def with_context(self) -> list[int]:
        steps = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
        return sorted({number + step for number in self.run | self.never_run for step in steps})


class ListedLine(NamedTuple):
    number: int
    text: str
    never_ran: bool
    follows_gap: bool


class Listing(NamedTuple):
    """One file, as the report shows it. It has no lines if the page has no room left."""

    file: str
    counts: KernelLines
    lines: list[ListedLine]


def _numbers(lines: Iterable[str]) -> set[int]:
    return {int(line) for line in lines if line.isdecimal()}


def kernel_lines(checks: Iterable[Check]) -> dict[str, KernelLines]:
    """Joins the coverage of checks, by file. A line that ran in any of them counts as run."""
    files: dict[str, KernelLines] = {}
    for check in checks:
        for file in coverage_by_file(check):
            lines = files.setdefault(file.name, KernelLines(set(), set()))
            lines.run.update(_numbers(file.lines_run))
            lines.never_run.update(_numbers(file.lines_never_run))
    return {name: KernelLines(lines.run, lines.never_run - lines.run) for name, lines in files.items()}


def merge_sources(runs: Iterable[Results]) -> dict[str, dict[int, str]]:
    """Joins the sources of several runs. A file that changed between them is left out, since its lines have moved."""
    merged: dict[str, dict[int, str]] = {}
    changed = set()
    for run in runs:
        for file, texts in run.sources.items():
            known = merged.setdefault(file, {})
            if any(known.get(number, text) != text for number, text in texts.items()):
                changed.add(file)
            known.update(texts)
    return {file: texts for file, texts in merged.items() if file not in changed}


def _listed(texts: Mapping[int, str], never_run: set[int]) -> list[ListedLine]:
    first = min(texts, default=0)
    return [
        ListedLine(number, texts[number], number in never_run, number != first and number - 1 not in texts)
        for number in sorted(texts)
    ]


def listings(results: Results) -> list[Listing]:
    """Lists the files whose source the results have. Those with lines that never ran come first."""
    if not results.sources:
        return []
    coverage = kernel_lines(results.checks)
    names = sorted(coverage.keys() & results.sources.keys(), key=lambda name: (not coverage[name].never_run, name))
    shown = []
    room = _MOST_LINES
    for name in names:
        texts = results.sources[name]
        room -= len(texts)
        lines = _listed(texts, coverage[name].never_run) if room >= 0 else []
        shown.append(Listing(name, coverage[name], lines))
    return shown
