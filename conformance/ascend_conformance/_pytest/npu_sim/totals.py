"""Adds up the phases of a project's tests, and makes the `Check` that the reports are written from."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ascend_conformance._config.known import EntryForTests
from ascend_conformance._engine.summary import with_coverage
from ascend_conformance._pytest.npu_sim.findings import Findings
from ascend_conformance._pytest.npu_sim.phases import OUTSIDE_ANY_TEST, Phase
from ascend_reports import Check, KnownEntry, Outcome, ProjectTest, Verdict
from ascend_reports.internal import WORST_OUTCOME_FIRST
from ascend_sim.internal import Coverage

_LONGEST_REASON = 400


@dataclass
class _Progress:
    """What the phases of one test have come to so far."""

    outcome: Outcome | None = None
    reason: str | None = None
    stopped_by: str | None = None
    launches: int = 0
    seconds: float = 0.0
    places: set[str] = field(default_factory=set)  # of the known failures that it met
    was_excused: bool = False  # it would have failed without them

    def add(self, phase: Phase) -> None:
        self.launches += phase.launches
        self.seconds += phase.seconds
        self.stopped_by = self.stopped_by or phase.stopped_by
        for sighting in phase.sightings:
            self.places.update(entry.place for entry in sighting.entries)
            self.was_excused |= sighting.fails and bool(sighting.entries)
        if phase.outcome is None:
            return
        if self.outcome is None or WORST_OUTCOME_FIRST.index(phase.outcome) < WORST_OUTCOME_FIRST.index(self.outcome):
            self.outcome = phase.outcome
            self.reason = phase.reason and phase.reason[:_LONGEST_REASON]

    @property
    def final_outcome(self) -> Outcome | None:
        if self.outcome == "pass" and self.was_excused:
            return "known"
        if self.outcome == "pass" and not self.launches:
            return "no_kernel"
        return self.outcome


class Totals:
    """All that a run has seen, in every process."""

    def __init__(self, project: str, chip: str, entries: list[EntryForTests], needs_launches: bool) -> None:
        self.findings = Findings()
        self._project = project
        self._chip = chip
        self._entries = entries
        self._needs_launches = needs_launches
        self._progress: dict[str, _Progress] = {}
        self._coverage = Coverage()
        self._not_checked: set[str] = set()

    def add(self, phase: Phase) -> None:
        node_id = OUTSIDE_ANY_TEST if phase.node_id in ("", ".") else phase.node_id
        self._progress.setdefault(node_id, _Progress()).add(phase)
        self._coverage.merge(phase.coverage)
        self._not_checked |= phase.not_checked
        for sighting in phase.sightings:
            self.findings.add(node_id, sighting)

    def check(self) -> Check:
        """Builds the check as it stands."""
        tests = list(self._tests())
        stopped = Counter(each.stopped_by for each in self._progress.values() if each.outcome == "known")
        stopped_by = {place: count for place, count in stopped.items() if place}
        counts = Counter(test.outcome for test in tests)
        judged = counts["pass"] + counts["no_kernel"] + counts["fail"] + counts["known"] - sum(stopped_by.values())
        verdict, reason = self._verdict(counts, judged, sum(stopped_by.values()))
        check = Check(
            operator="tests",
            implementation=self._project,
            target="sim",
            device=f"simulated {self._chip}",
            verdict=verdict,
            reason=reason,
            was_all_declined=False,
            tests=tests,
            cases=judged,
            cases_without_launch=counts["no_kernel"],
            cases_stopped=stopped_by,
            launches=sum(each.launches for each in self._progress.values()),
            seconds=sum(each.seconds for each in self._progress.values()),
            findings=self.findings.build([test.id for test in tests], self._chip),
            known=[self._fate(entry) for entry in self._entries],
            not_checked=sorted(self._not_checked),
        )
        return with_coverage(check, self._coverage)

    def _tests(self) -> Iterator[ProjectTest]:
        """Lists the tests that have an outcome. A file is listed too if its import had one."""
        inconclusive = [node_id for node_id, each in self._progress.items() if each.outcome == "inconclusive"]
        files_of_inconclusive = {node_id.partition("::")[0] for node_id in inconclusive if "::" in node_id}
        for node_id, progress in sorted(self._progress.items()):
            outcome = progress.final_outcome
            is_counted_by_its_tests = outcome == "inconclusive" and node_id in files_of_inconclusive
            if outcome is not None and not is_counted_by_its_tests:
                seconds = round(progress.seconds, 3)
                yield ProjectTest(
                    id=node_id, outcome=outcome, launches=progress.launches, seconds=seconds, reason=progress.reason
                )

    def _verdict(self, counts: Counter[Outcome], judged: int, stopped: int) -> tuple[Verdict, str | None]:
        """Gives the verdict, and its reason if the run fell short of its work."""
        if counts["fail"]:
            return "fail", None
        if counts["inconclusive"]:
            return "inconclusive", f"{counts['inconclusive']} tests are inconclusive: the simulator could not run them"
        if stopped > judged:
            return "inconclusive", f"only {judged} tests were judged, because known failures stopped {stopped}"
        if self._needs_launches and (counts["no_kernel"] or not judged):
            problem = f"{counts['no_kernel']} tests launched no kernel" if judged else "no test was judged"
            return "inconclusive", f"{problem}, and --npu-sim-require-launch was given"
        if not judged:
            return "not_run", "no test was judged"
        return "known" if counts["known"] else "pass", None

    def _fate(self, entry: EntryForTests) -> KnownEntry:
        """Counts an entry's tests. One that did not reach its end, or launched nothing, cannot show a fix."""
        fate = KnownEntry(place=entry.known.place, reason=entry.known.reason)
        for node_id, progress in self._progress.items():
            if fate.place in progress.places:
                fate.failing += 1
                fate.cases += 1
            elif progress.outcome == "pass" and progress.launches and entry.covers(node_id):
                fate.cases += 1
        return fate
