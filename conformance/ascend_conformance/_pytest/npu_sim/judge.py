"""Decides what a phase of a test came to, from pytest's report and from what the simulator captured.

The first of these that applies decides:

1. A fault that the simulator found fails the test, even if the test hid the exception.
2. A gap of the simulator makes it inconclusive, whether it then passed or failed.
3. A known failure that stopped a launch leaves it not judged.
4. The test's own outcome stands, unless its failure is a known one.
"""

from dataclasses import dataclass

import pytest

from ascend_conformance._model.observation import Observation
from ascend_conformance._model.source import statement_at
from ascend_conformance._pytest.npu_sim.errors import errors_behind, own_failure
from ascend_conformance._pytest.npu_sim.known import KnownFindings, line_of_option
from ascend_conformance._pytest.npu_sim.phases import Phase, Sighting
from ascend_conformance._running.simulated import as_observation
from ascend_sim import Capture, Finding, KernelFault

Report = pytest.TestReport | pytest.CollectReport
INCONCLUSIVE = "inconclusive, not passed: "
# On a device these are exceptions too, so they may be the very failure that an xfail mark expects.
_RAISED_ON_A_DEVICE = ("compile-error", "compiler-rejection", "on-chip-overflow", "grid-limit")
# A correct kernel shows these if its input was to come from a step that the simulator could not run.
_CAUSED_BY_A_MISSING_STEP = ("undefined-value", "race", "assertion", "endless-loop", "swallowed-error")


def explain(observation: Observation) -> str:
    """Formats a finding for a test report, with the lines of source that it names."""
    lines = [f"{observation.kind} (simulated): {observation.message}"]
    for location in filter(None, dict.fromkeys([observation.location, observation.other_location])):
        lines.append(f"  {location}\n      {statement_at(location)}")
    if observation.kind in ("swallowed-error", "compile-error"):
        lines.append("  A test that expects this error must say so with pytest.raises.")
    return "\n".join(lines)


def reason_in(report: Report) -> str:
    """Gives the reason for a skip or a failure in one line."""
    if hasattr(report, "wasxfail"):
        return f"xfail: {report.wasxfail}".removesuffix(": ")
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return report.longreprtext.strip().rpartition("\n")[2]


def _names_kernel_fault(mark: pytest.Mark) -> bool:
    """Says whether the mark's `raises`, which is one class or a tuple, has `KernelFault` itself."""
    raises = mark.kwargs.get("raises")
    classes = raises if isinstance(raises, tuple) else (raises,)
    return KernelFault in classes


@dataclass(kw_only=True)
class Judge:
    """Judges one phase, and changes pytest's report to match."""

    node: pytest.Item | pytest.Collector
    report: Report
    error: BaseException | None  # that ended the phase
    capture: Capture
    gap: str | None  # in this phase, or in an earlier one that it rests on
    is_after_gap: bool  # the gap was there before this phase began
    known: KnownFindings
    is_strict: bool

    def judge(self) -> Phase:
        capture = self.capture
        phase = Phase(node_id=self.node.nodeid, launches=capture.launches, coverage=capture.coverage)
        phase.sightings = [self._sighting(as_observation(finding)) for finding in self._trusted_findings()]
        faults = [sighting for sighting in phase.sightings if sighting.is_fault]
        if faults and self._is_expected_to_fail(faults):
            for sighting in faults:
                sighting.is_expected = True
            self._keep_own_outcome(phase)
        elif faults:
            self._fail(phase, [sighting.observation for sighting in faults])
        elif self.gap:
            self._mark_inconclusive(phase, self.gap)
        elif stop := self._known_stop():
            self._mark_stopped(phase, stop)
        else:
            self._keep_own_outcome(phase)
        return phase

    def _trusted_findings(self) -> list[Finding]:
        """Gives the simulator's findings, without those that a gap before them may have caused."""
        capture = self.capture
        if not self.gap:
            return capture.findings + capture.launch_errors + capture.device_warnings
        count = 0 if self.is_after_gap else capture.findings_before_gap
        later = capture.findings[count:] + capture.launch_errors + capture.device_warnings
        return capture.findings[:count] + [each for each in later if each.kind not in _CAUSED_BY_A_MISSING_STEP]

    def _sighting(self, observation: Observation) -> Sighting:
        return Sighting(
            observation=observation,
            fails=observation.is_error or self.is_strict,
            entries=self.known.excusing(self.node.nodeid, observation),
        )

    def _is_expected_to_fail(self, faults: list[Sighting]) -> bool:
        """Says whether an xfail mark covers these faults. A mark that was set for another reason must not hide them."""
        gave_up = isinstance(self.error, (pytest.xfail.Exception, pytest.skip.Exception))
        if self.error is None or gave_up or not hasattr(self.report, "wasxfail"):
            return False
        if any(map(_names_kernel_fault, self.node.iter_markers("xfail"))):
            return True
        return all(fault.observation.kind in _RAISED_ON_A_DEVICE for fault in faults)

    def _known_stop(self) -> Sighting | None:
        """Gives the known failure that a launch could not go on past, if there is one."""
        stops = self.capture.stops + self.capture.launch_errors
        sightings = [self._sighting(as_observation(finding)) for finding in stops]
        return next((sighting for sighting in sightings if sighting.entries), None)

    def _fail(self, phase: Phase, faults: list[Observation]) -> None:
        """Turns the report into a failure that shows the faults, whatever its outcome was."""
        report = self.report
        texts = list(dict.fromkeys(map(explain, faults)))
        if report.failed and not isinstance(self.error, KernelFault):
            texts.append(f"\n{report.longreprtext}")
            # The entry for a fault that ended the test is enough to excuse it.
            if not self.gap and not self.capture.stops and not self.capture.launch_errors:
                phase.sightings += self._own_failures()
        report.outcome = "failed"
        report.longrepr = "\n".join(texts)
        vars(report).pop("wasxfail", None)
        phase.outcome = "fail"
        phase.reason = " at ".join(filter(None, [faults[0].kind, faults[0].location]))

    def _skip(self, reason: str) -> None:
        line = self.node.location[1] if isinstance(self.node, pytest.Item) else None
        self.report.outcome = "skipped"
        self.report.longrepr = (str(self.node.path), (line or 0) + 1, reason)
        vars(self.report).pop("wasxfail", None)

    def _mark_inconclusive(self, phase: Phase, reason: str) -> None:
        phase.outcome = "inconclusive"
        phase.reason = reason
        # The tests of a file that was imported to its end still run.
        if isinstance(self.node, pytest.Item) or not self.report.passed:
            self._skip(f"{INCONCLUSIVE}{reason}")

    def _mark_known(self, phase: Phase, reason: str) -> None:
        """Reports a known failure as pytest reports an expected one."""
        phase.outcome = "known"
        phase.reason = reason
        if isinstance(self.node, pytest.Item):
            self._skip(reason)
            vars(self.report)["wasxfail"] = reason
        elif not self.report.passed:
            self._skip(reason)

    def _mark_stopped(self, phase: Phase, stop: Sighting) -> None:
        entry = stop.entries[0]
        if line_of_option(entry.place):
            finding = f"{stop.observation.location}: {stop.observation.kind}: {stop.observation.message}"
            self._mark_inconclusive(phase, f"a launch could not go on past an accepted finding: {finding}")
        else:
            self._mark_known(phase, f"not judged, since the known failure at {entry.place} stopped it")
            phase.stopped_by = entry.place

    def _own_failures(self) -> list[Sighting]:
        if self.error is None:
            return []
        # pytest wraps an error at import in one of its own.
        errors = (each for each in errors_behind(self.error) if not isinstance(each, pytest.Collector.CollectError))
        sighting = self._sighting(own_failure(next(errors, self.error), self.node.path))
        sighting.is_tests_own = True
        return [sighting]

    def _keep_own_outcome(self, phase: Phase) -> None:
        report = self.report
        if report.failed:
            self._keep_own_failure(phase)
        elif report.skipped:
            phase.outcome = "skipped"
            phase.reason = reason_in(report)
        elif report.when == "call":
            phase.outcome = "pass"

    def _keep_own_failure(self, phase: Phase) -> None:
        failures = self._own_failures()
        phase.sightings += failures
        if not failures or not failures[0].entries:
            phase.outcome = "fail"
            phase.reason = failures[0].observation.message if failures else reason_in(self.report)
        elif failures[0].observation.kind == "wrong-value":
            entry = failures[0].entries[0]
            self._mark_known(phase, f"known failure at {entry.place}: {entry.reason}")
        else:
            self._mark_stopped(phase, failures[0])
