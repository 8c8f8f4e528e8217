"""`pytest --npu-sim`: runs a project's own NPU tests in one simulation."""

import itertools
import linecache
from collections.abc import Generator
from typing import Any

import msgspec
import pytest

import ascend_sim
from ascend_conformance._vendor.answers import answer_from_references
from ascend_sim._coverage import Coverage

_OUTPUT_KEY = "npu_sim"
_NOT_RUN = "inconclusive, not passed: "


class _Summary(msgspec.Struct):
    coverage: Coverage
    not_checked: set[str]
    launches: int


def _explain(finding: ascend_sim.Finding) -> str:
    locations = filter(None, dict.fromkeys([finding.location, finding.other_location]))
    excerpts = [f"  {location}\n      {linecache.getline(*location).strip()}" for location in locations]
    return "\n".join([f"{finding.kind} (simulated): {finding.message}", *excerpts])


class SimulatedNpu:
    def __init__(self, config: pytest.Config, soc: str, strict: bool) -> None:
        self._strict = strict
        self._inconclusive = 0
        block = ascend_sim.simulate(soc)
        try:
            self._simulation = block.__enter__()
        except (ValueError, ascend_sim.SetupError) as error:
            raise pytest.UsageError(f"--npu-sim: {error}") from None
        config.add_cleanup(lambda: block.__exit__(None, None, None))  # type: ignore[arg-type]
        answer_from_references(self._simulation.watching())

    def pytest_report_header(self) -> str:
        return f"npu-sim: simulating {self._simulation.chip.name} with {self._simulation.installation}; no NPU is used"

    def _take_faults(self) -> list[str]:
        faults = [_explain(found) for found in self._simulation.findings if self._strict or found.severity == "error"]
        self._simulation.findings.clear()
        return list(dict.fromkeys(faults))

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        self._simulation.unsupported.clear()
        if faults := self._take_faults():
            report.outcome, report.longrepr = "failed", "\n".join(faults)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A finding fails its test even if the test caught the exception, unless a device would raise it too."""
        report = yield
        if call.excinfo is None:
            findings = self._simulation.findings
            findings[:] = [found for found in findings if found.kind != "compile-error"]
        faults, unsupported = self._take_faults(), self._simulation.unsupported[:1]
        self._simulation.unsupported.clear()
        if call.excinfo is not None and isinstance(call.excinfo.value, ascend_sim.Unsupported):
            unsupported = [call.excinfo.value]
        if faults and not hasattr(report, "wasxfail"):
            report.outcome, report.longrepr = "failed", "\n".join(faults)
        elif unsupported and not faults:
            report.outcome, report.longrepr = (
                "skipped",
                (str(item.path), (item.location[1] or 0) + 1, f"{_NOT_RUN}{unsupported[0]}"),
            )
            vars(report).pop("wasxfail", None)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._inconclusive += report.skipped and _NOT_RUN in str(report.longrepr)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        simulation = self._simulation
        if hasattr(session.config, "workeroutput"):
            summary = _Summary(simulation.coverage, simulation.not_checked, simulation.launches)
            session.config.workeroutput[_OUTPUT_KEY] = msgspec.msgpack.encode(summary)
        elif self._inconclusive and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = 2

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if encoded := getattr(node, "workeroutput", {}).get(_OUTPUT_KEY):
            summary = msgspec.msgpack.decode(encoded, type=_Summary)
            self._simulation.coverage.merge(summary.coverage)
            self._simulation.not_checked.update(summary.not_checked)
            self._simulation.launches += summary.launches

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        simulation, write = self._simulation, terminalreporter.write_line
        terminalreporter.section("npu-sim")
        write(f"{simulation.launches} launches ran on a simulated {simulation.chip.name}, none on an NPU")
        write("torch_npu's attention and mHC operators, where tests call them, were answered from the references")
        if self._inconclusive:
            write(f"{self._inconclusive} tests are inconclusive, since the simulator could not run them; see -rs")
        for reason in sorted(simulation.not_checked):
            write(f"not checked: {reason}")
        for file, locations in itertools.groupby(simulation.coverage.lines_never_run(), lambda location: location.file):
            write(f"kernel lines that never ran: {file}:{', '.join(str(location.line) for location in locations)}")
        for branch in simulation.coverage.branches_never_taken():
            write(f"branch never taken: {branch.location} ({branch.arm})")
