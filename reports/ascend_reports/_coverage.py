"""A check's kernel coverage, file by file."""

from dataclasses import dataclass, field

from ascend_reports._results import Check
from ascend_reports._stored_text import Place


@dataclass
class FileCoverage:
    """The kernel lines of one file. A line is written as `12`, and a branch as `12 (true)`."""

    name: str
    lines_run: list[str] = field(default_factory=list)
    lines_never_run: list[str] = field(default_factory=list)
    branches_taken: list[str] = field(default_factory=list)
    branches_never_taken: list[str] = field(default_factory=list)


def coverage_by_file(check: Check) -> list[FileCoverage]:
    """Sorts what ran and what did not by file."""
    missed_lines = [Place.parse(location) for location in check.lines_never_run]
    missed_branches = [Place.parse(location) for location in check.branches_never_taken]
    names = {*check.covered, *(place.file for place in missed_lines + missed_branches)}
    files = {name: FileCoverage(name) for name in sorted(names)}
    for name, places in check.covered.items():
        files[name].lines_run = [place for place in places if place.isdigit()]
        files[name].branches_taken = [place for place in places if not place.isdigit()]
    for place in missed_lines:
        files[place.file].lines_never_run.append(place.line)
    for place in missed_branches:
        files[place.file].branches_never_taken.append(place.line)
    return list(files.values())
