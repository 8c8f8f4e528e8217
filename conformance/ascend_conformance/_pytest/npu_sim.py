"""`pytest --npu-sim`: runs a project's own NPU tests in one simulation."""

import contextlib
import os
from collections.abc import Generator, MutableSequence
from typing import Any, TypeVar

import msgspec
import pytest

import ascend_sim
from ascend_conformance._pytest.npu_sim_known import OPTION, KnownFindings, entries_for, source_line
from ascend_conformance._pytest.npu_sim_raises import findings_behind, watch_expected_errors
from ascend_conformance._pytest.npu_sim_summary import Summary
from ascend_conformance._torch_npu_cpu.registry import answer_from_references
from ascend_sim import Finding
from ascend_sim._patches import Patches

_Item = TypeVar("_Item")
_OUTPUT_KEY = "npu_sim"
_NOT_RUN = "inconclusive, not passed: "
# On a device these are exceptions too, so they may be the very failure that an xfail mark expects.
_RAISED_ON_A_DEVICE = ("compile-error", "compiler-rejection", "on-chip-overflow", "grid-limit")


def _explain(finding: Finding) -> str:
    lines = [f"{finding.kind} (simulated): {finding.message}"]
    for location in filter(None, dict.fromkeys([finding.location, finding.other_location])):
        lines.append(f"  {location}\n      {source_line(location)}")
    if finding.kind in ("swallowed-error", "compile-error"):
        lines.append("  A test that expects this error must say so with pytest.raises.")
    return "\n".join(lines)


def _take(items: MutableSequence[_Item]) -> list[_Item]:
    """Empties a list, and loses nothing that another thread adds meanwhile."""
    taken = []
    while items:
        taken.append(items[0])
        del items[0]
    return taken


def _fail(report: pytest.TestReport | pytest.CollectReport, faults: list[Finding], earlier: str = "") -> None:
    report.outcome = "failed"
    report.longrepr = "\n".join([*dict.fromkeys(map(_explain, faults)), earlier]).rstrip()
    vars(report).pop("wasxfail", None)


def _is_expected_to_fail(item: pytest.Item, call: pytest.CallInfo[None], faults: list[Finding]) -> bool:
    """Says whether an xfail mark covers these faults. A mark that was set for another reason must not hide them."""
    if call.excinfo is None or call.excinfo.errisinstance((pytest.xfail.Exception, pytest.skip.Exception)):
        return False
    if any(mark.kwargs.get("raises") is ascend_sim.KernelFault for mark in item.iter_markers("xfail")):
        return True
    return all(fault.kind in _RAISED_ON_A_DEVICE for fault in faults)


class SimulatedNpu:
    def __init__(self, config: pytest.Config, soc: str, strict: bool) -> None:
        self._strict = strict
        self._known = KnownFindings(config.getini(OPTION))
        self._summary = Summary()
        patches = Patches()
        config.add_cleanup(patches.close)
        try:
            self._simulation = patches.enter_context(ascend_sim.simulate(soc))
        except (ValueError, ascend_sim.SetupError) as error:
            raise pytest.UsageError(f"--npu-sim: {error}") from None
        self._simulation.is_known = self._known.accept
        answer_from_references(self._simulation.watching())
        watch_expected_errors(patches, self._forget_expected)

    def pytest_report_header(self) -> str:
        return f"npu-sim: simulating {self._simulation.chip.name} with {self._simulation.installation}; no NPU is used"

    def _forget_expected(self, error: BaseException) -> None:
        """A test may expect an error that a device would raise too."""
        self._forget_launch_errors(error)
        for finding in findings_behind(error):
            if finding.kind == "compile-error":
                for recorded in (self._simulation.findings, self._simulation.stops):
                    with contextlib.suppress(ValueError):
                        recorded.remove(finding)

    def _forget_launch_errors(self, error: BaseException) -> None:
        """The test saw this error, so nothing swallowed it."""
        for finding in findings_behind(error):
            with contextlib.suppress(ValueError):
                self._simulation.launch_errors.remove(finding)

    def _take_faults(self) -> list[Finding]:
        """Returns what must fail a test. The other findings go to the summary."""
        faults = []
        for finding in _take(self._simulation.findings) + _take(self._simulation.launch_errors):
            if self._known.accept(finding):
                self._summary.used_entries.update(entries_for(finding))
                self._remark(f"accepted by {OPTION}", finding)
            elif finding.severity == "error" or self._strict:
                faults.append(finding)
            else:
                self._remark("warning", finding)
        return faults

    def _remark(self, label: str, finding: Finding) -> None:
        self._summary.remarks.add(f"{label}: {finding.kind} at {finding.location}")

    def _take_gap(self) -> str | None:
        """Returns why a launch did not run to its end, if that is no fault."""
        reasons = [str(error) for error in _take(self._simulation.unsupported)]
        for finding in _take(self._simulation.stops):
            if self._known.accept(finding):
                reasons.append(f"a launch could not go on past an accepted finding: {finding}")
        return reasons[0] if reasons else None

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        call = getattr(report, "call", None)
        if report.failed and call is not None and call.excinfo is not None:
            self._forget_launch_errors(call.excinfo.value)
        faults = self._take_faults()
        gap = self._take_gap()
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
        """A finding fails its test, even if the test caught the exception and then passed, skipped or xfailed."""
        report = yield
        vars(report)["npu_sim_process"] = os.getpid()
        error = call.excinfo.value if call.excinfo else None
        gave_up = isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception))
        if error is not None and not gave_up:
            self._forget_launch_errors(error)
        faults = self._take_faults()
        gap = self._take_gap()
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

        if report.failed and self._simulation.hints:
            report.sections.append(("npu-sim: this may be the cause", "\n".join(map(_explain, self._simulation.hints))))
        if call.when == "teardown":
            # Any test may be the first to use a key, as when it is run alone.
            self._simulation.tuned.clear()
            self._simulation.hints.clear()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.skipped and _NOT_RUN in str(report.longrepr):
            self._summary.inconclusive.add(report.nodeid)
        if getattr(report, "npu_sim_process", os.getpid()) != os.getpid():
            # The test ran in another process, as under pytest-forked, and was judged there.
            self._take_faults()
            self._take_gap()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        simulation = self._simulation
        summary = self._summary
        summary.late_faults.update(map(_explain, self._take_faults()))
        if gap := self._take_gap():
            summary.inconclusive.add("outside any test")
            summary.remarks.add(f"{_NOT_RUN}outside any test: {gap}")
        summary.merge(Summary(simulation.launches, simulation.coverage, simulation.not_checked))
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

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("npu-sim")
        for line in self._summary.lines(self._simulation.chip.name, self._known.entries):
            terminalreporter.write_line(line)
