"""The known failures of a run under `--npu-sim`, from the known-failure file and the ini option `npu_sim_known`."""

import re
from collections.abc import Iterable
from pathlib import Path

import pytest
from msgspec.structs import replace

from ascend_conformance._config.known import EntryForTests, read_known_for_tests
from ascend_conformance._config.project import find_project
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import KnownFailureEntry
from ascend_reports.internal import KINDS

OPTION = "npu_sim_known"


def _entry_of_option(line: str) -> EntryForTests:
    """Reads a line of the ini option. It is short for an entry with that `kind` and `line`, for every test."""
    kind, _, source = (part.strip() for part in line.partition(":"))
    if not source:
        raise pytest.UsageError(f"{OPTION}: `{line}` is not of the form `KIND: LINE OF SOURCE`")
    if kind not in KINDS:
        raise pytest.UsageError(f"{OPTION}: `{kind}` is no kind of finding; choose from {', '.join(KINDS)}")
    place = f"{OPTION} `{kind}: {source}`"
    return EntryForTests(["*"], KnownFailureEntry(place, [kind], [], source, f"accepted by {OPTION}", None))


def line_of_option(place: str) -> str | None:
    """Gives the line of the ini option that an entry's place names, or None if the entry is from the file."""
    found = re.fullmatch(rf"{OPTION} `(.*)`", place)
    return found[1] if found else None


def sides_of(observation: Observation) -> list[Observation]:
    """Gives an observation once for each line that needs an entry."""
    # To accept two writes to one slot must not also accept a read of that slot on another line.
    if observation.kind == "race" and observation.other_location not in (None, observation.location):
        return [observation, replace(observation, location=observation.other_location)]
    return [observation]


class KnownFindings:
    """All the entries that are for tests."""

    def __init__(self, option_lines: Iterable[str], from_file: Iterable[EntryForTests] = ()) -> None:
        self.entries = [*from_file, *map(_entry_of_option, dict.fromkeys(option_lines))]

    @classmethod
    def of(cls, config: pytest.Config, file: str | None) -> "KnownFindings":
        """Reads the ini option and the known-failure file, which is `file` or else the project's."""
        path = Path(file) if file else find_project(config.rootpath, is_needed=False).known
        return cls(config.getini(OPTION), read_known_for_tests(path) if path else [])

    def excusing(self, node_id: str, observation: Observation) -> list[KnownFailureEntry]:
        """Gives the entries that together excuse an observation in a test. The list is empty if it is not excused."""
        entries = [entry.known for entry in self.entries if entry.covers(node_id)]
        if observation.location is None:
            entries = [entry for entry in entries if not entry.line]
        used = []
        for side in sides_of(observation):
            matching = [entry for entry in entries if entry.matches(side)]
            if not matching:
                return []
            used += matching
        return used
