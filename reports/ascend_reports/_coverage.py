"""A check's kernel coverage, file by file."""

import itertools
from dataclasses import dataclass, field

from ascend_reports._results import Check
from ascend_reports._stored_text import Place

_MOST_SINGLE_LINES = 20


@dataclass
class FileCoverage:
    """The kernel lines of one file. A line is written as `12`, and a branch as `12 (true)`."""

    name: str
    lines_run: list[str] = field(default_factory=list)
    lines_never_run: list[str] = field(default_factory=list)
    branches_taken: list[str] = field(default_factory=list)
    branches_never_taken: list[str] = field(default_factory=list)

    def listed_never_run(self) -> str:
        """Lists the lines that never ran. A long list uses ranges, such as `7-30`, within which no line ran."""
        if len(self.lines_never_run) <= _MOST_SINGLE_LINES or not all(map(str.isdecimal, self.lines_never_run)):
            return ", ".join(self.lines_never_run)
        missed = set(map(int, self.lines_never_run))
        known = sorted(missed | {int(line) for line in self.lines_run if line.isdecimal()})
        runs = [list(lines) for is_missed, lines in itertools.groupby(known, missed.__contains__) if is_missed]
        return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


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
