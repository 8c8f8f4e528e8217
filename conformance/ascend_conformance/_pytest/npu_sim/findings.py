"""Groups what a project's tests showed into one finding for each bug."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ascend_conformance._engine.known_entries import write_entry
from ascend_conformance._model.observation import Observation
from ascend_conformance._options import DEFAULT_SOC
from ascend_conformance._pytest.npu_sim.known import sides_of
from ascend_conformance._pytest.npu_sim.phases import OUTSIDE_ANY_TEST, Sighting
from ascend_reports import Finding
from ascend_reports.internal import rank_of

EXPECTED = "in a test that is marked xfail"


@dataclass
class Bug:
    """The first sighting of a bug, and all the tests that showed it."""

    sighting: Sighting
    tests: set[str] = field(default_factory=set)


def _function_of(node_id: str) -> str:
    return node_id.partition("[")[0]


def _test_names(tests: Sequence[str], sizes: Counter[str]) -> list[str]:
    """Names tests for an entry. A function stands for its parameter sets if it has several, and all show the bug."""
    if OUTSIDE_ANY_TEST in tests:
        return ["*"]
    showing = Counter(map(_function_of, tests))
    names = []
    for test in tests:
        function = _function_of(test)
        names.append(function if showing[function] == sizes[function] > 1 else test)
    return list(dict.fromkeys(names))


def _entry_for(sighting: Sighting, names: list[str]) -> str:
    """Writes the TOML that would mark a bug as a known failure. A race between two lines needs an entry for each."""
    entries = []
    for side in sides_of(sighting.observation):
        keys: dict[str, str | list[str]] = {"test": names[0] if len(names) == 1 else names, "kind": side.kind}
        if line := side.source_line:
            keys["line"] = line
        entries.append(write_entry(keys, side.message))
    return "\n\n".join(dict.fromkeys(entries))


def _replay_command(test: str, observation: Observation, chip: str) -> str:
    words = ["pytest", "--npu-sim"]
    if chip != DEFAULT_SOC:
        words += ["--npu-sim-soc", chip]
    if not observation.is_error:
        words.append("--npu-sim-strict")
    return shlex.join([*words, test])


def _finding(bug: Bug, sizes: Counter[str], chip: str) -> Finding:
    sighting = bug.sighting
    observation = sighting.observation
    tests = sorted(bug.tests)
    finding = observation.as_finding()
    finding.occurrences = len(tests)
    finding.tests = tests
    if tests[0] != OUTSIDE_ANY_TEST:
        finding.replay = _replay_command(tests[0], observation, chip)
    if sighting.entries:
        finding.known = sighting.entries[0].reason
        finding.link = sighting.entries[0].link
    elif sighting.is_expected:
        finding.known = EXPECTED
    elif observation.kind != "crash":  # It takes the process with it, so no entry can be applied.
        finding.known_entry = _entry_for(sighting, _test_names(tests, sizes))
    return finding


class Findings:
    """The bugs of a run."""

    def __init__(self) -> None:
        self._bugs: dict[object, Bug] = {}

    @property
    def bugs(self) -> list[Bug]:
        return list(self._bugs.values())

    def add(self, node_id: str, sighting: Sighting) -> None:
        observation = sighting.observation
        lines = tuple(side.location for side in sides_of(observation))
        places = tuple(entry.place for entry in sighting.entries)
        key = (observation.signature, observation.severity, lines, places, sighting.is_expected)
        self._bugs.setdefault(key, Bug(sighting)).tests.add(node_id)

    def build(self, all_tests: Sequence[str], chip: str) -> list[Finding]:
        """Gives a finding for each bug: the errors first, and the known ones last."""
        sizes = Counter(map(_function_of, all_tests))
        findings = [_finding(bug, sizes, chip) for bug in self._bugs.values()]
        return sorted(findings, key=lambda finding: (rank_of(finding), finding.tests[0]))
