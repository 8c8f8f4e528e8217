"""`pytest --npu-sim`: runs a project's own NPU tests in one simulation."""

import contextlib
import os
from collections.abc import Generator
from typing import Any

import msgspec
import pytest

import ascend_sim
from ascend_conformance._pytest.npu_sim_known import OPTION, KnownFindings, source_line, whole_statement
from ascend_conformance._pytest.npu_sim_raises import watching_expected_errors
from ascend_conformance._pytest.npu_sim_summary import Summary
from ascend_conformance._torch_npu_cpu.install import answer_from_references
from ascend_sim import Capture, Finding
from ascend_sim.internal import describe_front_ends, require_front_end

_OUTPUT_KEY = "npu_sim"
_NOT_RUN = "inconclusive, not passed: "
# On a device these are exceptions too, so they may be the very failure that an xfail mark expects.
_RAISED_ON_A_DEVICE = ("compile-error", "compiler-rejection", "on-chip-overflow", "grid-limit")


def _explain(finding: Finding) -> str:
    """Formats a finding for a test report, with the lines of source that it names."""
    lines = [f"{finding.kind} (simulated): {finding.message}"]
    for location in filter(None, dict.fromkeys([finding.location, finding.other_location])):
        lines.append(f"  {location}\n      {whole_statement(location) or source_line(location)}")
    if finding.kind in ("swallowed-error", "compile-error"):
        lines.append("  A test that expects this error must say so with pytest.raises.")
    return "\n".join(lines)


def _fail(report: pytest.TestReport | pytest.CollectReport, faults: list[Finding], earlier: str = "") -> None:
    """Turns a report into a failure that shows the faults, whatever its outcome was."""
    report.outcome = "failed"
    report.longrepr = "\n".join([*dict.fromkeys(map(_explain, faults)), earlier]).rstrip()
    vars(report).pop("wasxfail", None)


def _names_kernel_fault(mark: pytest.Mark) -> bool:
    """Says whether the mark's `raises`, which is one class or a tuple, has `KernelFault` itself."""
    raises = mark.kwargs.get("raises")
    classes = raises if isinstance(raises, tuple) else (raises,)
    return ascend_sim.KernelFault in classes


def _is_expected_to_fail(item: pytest.Item, call: pytest.CallInfo[None], faults: list[Finding]) -> bool:
    """Says whether an xfail mark covers these faults. A mark that was set for another reason must not hide them."""
    if call.excinfo is None or call.excinfo.errisinstance((pytest.xfail.Exception, pytest.skip.Exception)):
        return False
    if any(map(_names_kernel_fault, item.iter_markers("xfail"))):
        return True
    return all(fault.kind in _RAISED_ON_A_DEVICE for fault in faults)


class SimulatedNpu:
    """The pytest plugin that keeps one simulation open, and turns its findings into test outcomes."""

    def __init__(self, config: pytest.Config, soc: str, strict: bool) -> None:
        self._strict = strict
        self._known = KnownFindings(config.getini(OPTION))
        self._summary = Summary()
        # The hints of the running test, over its setup, call and teardown.
        self._hints: list[Finding] = []
        patches = contextlib.ExitStack()
        config.add_cleanup(patches.close)
        try:
            self._simulation = ascend_sim.Simulation(ascend_sim.Options(soc=soc), is_known=self._known.accept)
            require_front_end()
            patches.enter_context(self._simulation)
        except (ValueError, ascend_sim.SetupError) as error:
            raise pytest.UsageError(f"--npu-sim: {error}") from None
        answer_from_references(self._simulation.watching())
        patches.enter_context(watching_expected_errors(self._forget_expected))

    def pytest_report_header(self) -> str:
        return f"npu-sim: simulating {self._simulation.chip.name} with {describe_front_ends()}; no NPU is used"

    def _forget_expected(self, error: BaseException) -> None:
        self._simulation.capture.forget_error(error, was_expected=True)

    def _take_outcome(
        self, seen_error: BaseException | None = None, *, ends_test: bool = False
    ) -> tuple[list[Finding], str | None]:
        """Returns the faults since the last call, and why a launch did not run to its end, if that is no fault."""
        # Any test may be the first to use an autotuner's key, as when it is run alone.
        capture = self._simulation.restart_capture(retune=ends_test)
        if seen_error is not None:
            capture.forget_error(seen_error, was_expected=False)
        self._hints += capture.hints
        return self._faults_in(capture), self._gap_in(capture)

    def _faults_in(self, capture: Capture) -> list[Finding]:
        """Returns what must fail a test. The other findings go to the summary."""
        faults = []
        for finding in capture.findings + capture.launch_errors:
            if self._known.accept(finding):
                self._remark(f"accepted by {OPTION}", finding)
            elif finding.severity == "error" or self._strict:
                faults.append(finding)
            else:
                self._remark("warning", finding)
        return faults

    def _remark(self, label: str, finding: Finding) -> None:
        self._summary.remarks.add(f"{label}: {finding.kind} at {finding.location}")

    def _gap_in(self, capture: Capture) -> str | None:
        """Returns why a launch did not run to its end, if that is no fault."""
        reasons = [str(error) for error in capture.unsupported]
        for finding in capture.stops:
            if self._known.accept(finding):
                reasons.append(f"a launch could not go on past an accepted finding: {finding}")
        return reasons[0] if reasons else None

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Judges the launches that were made while a module was imported."""
        report = yield
        call = getattr(report, "call", None)
        error = None
        if report.failed and call is not None and call.excinfo is not None:
            error = call.excinfo.value
        faults, gap = self._take_outcome(error)
        if faults:
            _fail(report, faults)
        elif gap and report.passed:
            # The module's tests still run, but it may have chosen them, or a fallback, by a launch that did not.
            self._summary.inconclusive.add(report.nodeid)
            self._summary.remarks.add(f"{_NOT_RUN}while {report.nodeid or 'a conftest.py'} was imported: {gap}")
        elif gap:
            self._summary.inconclusive.add(report.nodeid)
            report.outcome = "skipped"
            report.longrepr = (str(collector.path), 1, f"{_NOT_RUN}{gap}")
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Fails a test that has a fault, even if it caught the exception and then passed, skipped or xfailed."""
        report = yield
        vars(report)["npu_sim_process"] = os.getpid()
        error = call.excinfo.value if call.excinfo else None
        gave_up = isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception))
        ends_test = call.when == "teardown"
        faults, gap = self._take_outcome(None if gave_up else error, ends_test=ends_test)
        if isinstance(error, ascend_sim.Unsupported):
            gap = str(error)

        if faults and hasattr(report, "wasxfail") and _is_expected_to_fail(item, call, faults):
            for fault in faults:
                self._remark("in a test that is marked xfail", fault)
        elif faults:
            failed_otherwise = report.failed and not isinstance(error, ascend_sim.KernelFault)
            _fail(report, faults, f"\n{report.longreprtext}" if failed_otherwise else "")
        elif gap:
            report.outcome = "skipped"
            report.longrepr = (str(item.path), (item.location[1] or 0) + 1, f"{_NOT_RUN}{gap}")
            vars(report).pop("wasxfail", None)

        if report.failed and self._hints:
            explanations = dict.fromkeys(map(_explain, self._hints))
            report.sections.append(("npu-sim: this may be the cause", "\n".join(explanations)))
        if ends_test:
            self._hints.clear()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Counts the inconclusive tests, also those that ran in another process."""
        if report.skipped and _NOT_RUN in str(report.longrepr):
            self._summary.inconclusive.add(report.nodeid)
        if getattr(report, "npu_sim_process", os.getpid()) != os.getpid():
            # The test ran in another process, as under pytest-forked, and was judged there.
            self._take_outcome()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Completes the summary. An xdist worker sends it on; the main process sets the exit code from it."""
        simulation = self._simulation
        summary = self._summary
        faults, gap = self._take_outcome()
        summary.used_entries |= self._known.used
        summary.remarks |= self._known.advice
        summary.late_faults.update(map(_explain, faults))
        if gap:
            summary.inconclusive.add("outside any test")
            summary.remarks.add(f"{_NOT_RUN}outside any test: {gap}")
        summary.merge(
            Summary(launches=simulation.launches, coverage=simulation.coverage, not_checked=simulation.not_checked)
        )
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput[_OUTPUT_KEY] = msgspec.msgpack.encode(summary)
        elif session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            if summary.late_faults:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif summary.inconclusive:
                session.exitstatus = 2

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if encoded := getattr(node, "workeroutput", {}).pop(_OUTPUT_KEY, None):
            self._summary.merge(msgspec.msgpack.decode(encoded, type=Summary))

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        terminalreporter.section("npu-sim")
        for line in self._summary.lines(self._simulation.chip.name, self._known.entries):
            terminalreporter.write_line(line)
