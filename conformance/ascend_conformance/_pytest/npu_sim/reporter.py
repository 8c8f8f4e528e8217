"""Gathers what the tests under `--npu-sim` came to, and gives the summary, the reports and the exit code."""

import argparse
import time
from typing import Any

import pytest

from ascend_conformance._model.observation import Observation
from ascend_conformance._options import NOT_JUDGED
from ascend_conformance._pytest.npu_sim.judge import reason_in
from ascend_conformance._pytest.npu_sim.known import KnownFindings
from ascend_conformance._pytest.npu_sim.phases import Phase, Sighting, decode_phases
from ascend_conformance._pytest.npu_sim.summary import Summary
from ascend_conformance._pytest.npu_sim.totals import Totals
from ascend_conformance._pytest.reporter import REPORTER
from ascend_conformance._torch_npu_cpu.install import answered_names
from ascend_reports.internal import printable

# The attribute of a test's report, and the key of a worker's output, that carry phases.
PHASES = "npu_sim_phases"
_SECONDS_BETWEEN_SAVES = 20


class SimulationReporter:
    """The pytest plugin that runs in the main process only. Under xdist, the workers send it their phases."""

    def __init__(self, config: pytest.Config, options: argparse.Namespace, chip: str, known: KnownFindings) -> None:
        self._config = config
        self._known = known
        self._is_strict = options.npu_sim_strict
        self._settings = {
            "soc": chip,
            "strict": options.npu_sim_strict,
            "seconds for a test": options.npu_sim_seconds,
            "GiB for a test": options.npu_sim_memory,
        }
        self._totals = Totals(config.rootpath.name, chip, known.entries, options.npu_sim_require_launch)
        self._saved_at = time.monotonic()
        self._given_up: set[str] = set()  # the tests for which a worker has ended itself

    def add(self, phases: list[Phase]) -> None:
        for phase in phases:
            self._totals.add(phase)
            if phase.ends_process:
                self._given_up.add(phase.node_id)

    def save(self) -> None:
        """Hands the check, as it stands, to the plugin that writes the reports."""
        self._config.stash[REPORTER].record_tests(self._totals.check(), self._settings)
        self._saved_at = time.monotonic()

    def pytest_sessionstart(self) -> None:
        self.save()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, since pytest keeps every report and other plugins write them as JSON.
        encoded = vars(report).pop(PHASES, None)
        phases = decode_phases(encoded) if encoded else [Phase(node_id=report.nodeid)]
        self._follow_other_plugins(phases[-1], report)
        self.add(phases)
        if time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
            self.save()

    def _follow_other_plugins(self, phase: Phase, report: pytest.TestReport) -> None:
        """Corrects a phase whose report another plugin has made or changed, as after a crash or for a rerun."""
        if report.failed and phase.outcome != "fail":
            phase.outcome = "fail"
            phase.reason = reason_in(report)
            if report.when not in ("setup", "call", "teardown"):
                phase.sightings.append(
                    Sighting(observation=Observation(kind="crash", message=phase.reason), fails=True)
                )
        elif not report.failed and phase.outcome == "fail":
            # A rerun may make up for the test's own failure, but not for a fault that the simulator saw.
            phase.sightings = [sighting for sighting in phase.sightings if not sighting.is_tests_own]
            if not any(sighting.is_fault for sighting in phase.sightings):
                phase.outcome = "skipped"

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if encoded := getattr(node, "workeroutput", {}).pop(PHASES, None):
            self.add(decode_phases(encoded))

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> bool | None:
        """Takes back xdist's failure for a worker that has ended itself. Its test has been reported already."""
        if crashitem not in self._given_up:
            return None
        report.outcome = "passed"
        report.when = "teardown"
        report.longrepr = None
        return True

    def give_up(self, phase: Phase) -> None:
        """Writes the reports and the summary as they stand, since the process must end in the middle of a test."""
        self.add([phase])
        self.save()
        incomplete = (
            f"{phase.node_id} could not be interrupted, so the later tests did not run. "
            "With -n 1, the run goes on past such a test"
        )
        reporter = self._config.stash[REPORTER]
        reporter.finish(incomplete)
        if capturing := self._config.pluginmanager.get_plugin("capturemanager"):
            capturing.suspend_global_capture()
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.line("")
            self.pytest_terminal_summary(terminal)
            terminal.write_line(f"incomplete: {incomplete}")
            reporter.pytest_terminal_summary(terminal)
            terminal.flush()

    @property
    def exit_code_after_giving_up(self) -> int:
        return pytest.ExitCode.TESTS_FAILED if self._totals.check().verdict == "fail" else NOT_JUDGED

    def finish(self, session: pytest.Session) -> None:
        """Saves the check, and makes sure that pytest's exit code is no better than its verdict."""
        self.save()
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            return
        verdict = self._totals.check().verdict
        if verdict == "fail":
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif verdict == "inconclusive":
            session.exitstatus = NOT_JUDGED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        terminalreporter.section("npu-sim")
        is_verbose = self._config.get_verbosity() > 0
        names = answered_names()
        listed = f": {', '.join(names)}" if is_verbose else "; -v names them"
        terminalreporter.write_line(
            f"where tests call them, {len(names)} operators of torch_npu were answered from the references{listed}"
        )
        for line in Summary(self._totals.check(), self._totals.findings.bugs, self._is_strict, is_verbose).lines():
            terminalreporter.write_line(printable(line))
