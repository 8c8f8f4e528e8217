"""The ini option `npu_sim_known`: findings that a project accepts, each by its kind and its line of source."""

import linecache
from collections.abc import Iterable

import pytest

from ascend_reports import KINDS
from ascend_sim import Finding, Location

OPTION = "npu_sim_known"


def source_line(location: Location) -> str:
    return linecache.getline(*location).strip()


def entries_for(finding: Finding) -> list[str]:
    """Returns the entries that together accept a finding."""
    if finding.location is None:
        return []
    locations = [finding.location]
    # To accept two writes to one slot must not also accept a read of that slot on another line.
    if finding.kind == "race" and finding.other_location is not None:
        locations.append(finding.other_location)
    return list(dict.fromkeys(f"{finding.kind}: {source_line(location)}" for location in locations))


class KnownFindings:
    """The checked entries of the option, each of the form `KIND: LINE OF SOURCE`."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.entries: set[str] = set()
        for line in lines:
            kind, _, source = (part.strip() for part in line.partition(":"))
            if not source:
                raise pytest.UsageError(f"{OPTION}: `{line}` is not of the form `KIND: LINE OF SOURCE`")
            if kind not in KINDS:
                raise pytest.UsageError(f"{OPTION}: `{kind}` is no kind of finding; choose from {', '.join(KINDS)}")
            self.entries.add(f"{kind}: {source}")

    def accept(self, finding: Finding) -> bool:
        needed = entries_for(finding)
        return bool(needed) and self.entries.issuperset(needed)
