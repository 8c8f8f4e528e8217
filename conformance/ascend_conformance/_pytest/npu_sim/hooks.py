"""The hooks that run each test inside the simulation.

Each process that runs tests has a `SimulatedNpu`. It has every phase of a test judged (judge.py), and sends
the result with the test's report to the main process, where reporter.py adds it up.
"""

import argparse
import contextlib
import functools
import gc
import os
from collections.abc import Generator
from typing import Any, NoReturn

import pytest

import ascend_sim
from ascend_conformance._engine.events import decode_event
from ascend_conformance._errors import UsageError
from ascend_conformance._options import NOT_JUDGED, PROFILES
from ascend_conformance._pytest.npu_sim.budget import Budget
from ascend_conformance._pytest.npu_sim.errors import TOO_LARGE, Hang, OverBudget
from ascend_conformance._pytest.npu_sim.gaps import Gaps, first_gap
from ascend_conformance._pytest.npu_sim.judge import Judge, Report, explain
from ascend_conformance._pytest.npu_sim.known import KnownFindings
from ascend_conformance._pytest.npu_sim.phases import Phase, encode_phases
from ascend_conformance._pytest.npu_sim.raises import watching_expected_errors
from ascend_conformance._pytest.npu_sim.reporter import PHASES, SimulationReporter
from ascend_conformance._running.simulated import as_observation
from ascend_conformance._torch_npu_cpu.install import answer_from_references
from ascend_sim import Finding
from ascend_sim.internal import Patches, describe_front_ends, leave_parent_simulation, prepare_device, require_front_end


def _build_device_in_sight(config: pytest.Config) -> None:
    """Builds the device with pytest's capture off, so that the user sees why the first start takes longer."""
    capture = config.pluginmanager.getplugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
        prepare_device()


def _simulation_options(options: argparse.Namespace) -> ascend_sim.Options:
    """Gives the simulator's options. A profile may give Huawei's compiler more time than it has by default."""
    seconds = max(ascend_sim.Options().compile_seconds, PROFILES[options.conformance_profile].compile_seconds)
    return ascend_sim.Options(soc=options.npu_sim_soc, compile_seconds=seconds)


class SimulatedNpu:
    """The pytest plugin that keeps one simulation open, and turns its findings into test outcomes."""

    def __init__(self, config: pytest.Config, options: argparse.Namespace) -> None:
        self._options = options
        self._reporter: SimulationReporter | None = None
        self._node_id = ""  # of the test or file that is running
        # The hints of the running test, over its setup, call and teardown.
        self._hints: list[Finding] = []
        # What a worker of xdist has yet to send.
        self._unsent: list[Phase] = []
        self._sent_not_checked: set[str] = set()
        # An xdist worker is a subprocess of a simulation, but reports to it through xdist.
        leave_parent_simulation()
        self._budget = Budget(options.npu_sim_seconds, options.npu_sim_memory)
        patches = Patches()
        config.add_cleanup(patches.close)
        try:
            self._known = KnownFindings.of(config, options.npu_sim_known_file)
            self._simulation = ascend_sim.Simulation(
                _simulation_options(options),
                is_known=self._is_known,
                on_activity=self._budget.on_activity,
            )
            require_front_end()
            _build_device_in_sight(config)
            patches.enter_context(self._simulation)
        except (ValueError, UsageError, ascend_sim.SetupError) as error:
            raise pytest.UsageError(f"--npu-sim: {error}") from None
        answer_from_references()
        self._budget.install(patches)
        self._gaps = Gaps(self._simulation)
        config.pluginmanager.register(self._gaps)
        patches.enter_context(watching_expected_errors(self._forget_expected))

    def pytest_configure(self, config: pytest.Config) -> None:
        if not hasattr(config, "workerinput"):
            self._reporter = SimulationReporter(config, self._options, self._simulation.chip.name, self._known)
            config.pluginmanager.register(self._reporter)

    def pytest_report_header(self) -> str:
        return f"npu-sim: simulating {self._simulation.chip.name} with {describe_front_ends()}; no NPU is used"

    def _is_known(self, finding: Finding) -> bool:
        return bool(self._known.entries and self._known.excusing(self._node_id, as_observation(finding)))

    def _forget_expected(self, error: BaseException) -> None:
        self._simulation.capture.forget_error(error, was_expected=True)
        self._gaps.note(error)

    def _judge(self, node: pytest.Item | pytest.Collector, report: Report, error: BaseException | None) -> Phase:
        """Ends the capture, and judges it together with pytest's report."""
        if self._budget.overrun:
            self._gaps.note(OverBudget(self._budget.overrun))
            self._budget.overrun = None
        self._gaps.note(error)
        # Any test may be the first to use an autotuner's key, as when it is run alone.
        capture = self._simulation.restart_capture(retune=report.when == "teardown")
        if error is not None and not isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception)):
            capture.forget_error(error, was_expected=False)
        self._hints += capture.hints
        earlier_gap = self._gaps.before(node, report, capture.launches)
        judge = Judge(
            node=node,
            report=report,
            error=error,
            capture=capture,
            gap=earlier_gap or first_gap(capture),
            is_after_gap=earlier_gap is not None,
            known=self._known,
            is_strict=self._options.npu_sim_strict,
        )
        phase = judge.judge()
        phase.not_checked = self._simulation.not_checked - self._sent_not_checked
        self._sent_not_checked |= phase.not_checked
        return phase

    def _send(self, phase: Phase) -> None:
        """Passes on a phase that has no test report to travel with."""
        if self._reporter is not None:
            self._reporter.add([phase])
        else:
            self._unsent.append(phase)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Judges the launches that were made while a module was imported."""
        self._node_id = collector.nodeid
        report: pytest.CollectReport = yield from self._within_budget(collector, "collect")
        excinfo = getattr(getattr(report, "call", None), "excinfo", None)
        phase = self._judge(collector, report, excinfo.value if excinfo else None)
        if phase.outcome == "inconclusive":
            phase.reason = f"while {collector.nodeid.strip('.') or 'a conftest.py'} was imported: {phase.reason}"
            self._gaps.at_import[collector.nodeid] = phase.reason
        self._send(phase)
        self._node_id = ""
        return report

    def _within_budget(self, node: pytest.Item | pytest.Collector, when: str) -> Generator[None, Any, Any]:
        """Runs the rest of a hook under the budget. The `check_conformance` fixture has limits of its own."""
        __tracebackhide__ = True
        is_limited = isinstance(node, (pytest.Item, pytest.Module))
        if not is_limited or "check_conformance" in getattr(node, "fixturenames", ()):
            return (yield)
        try:
            self._budget.start(node.path, functools.partial(self._give_up, node, when))
            return (yield)
        finally:
            self._budget.stop()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        yield from self._within_budget(item, "setup")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        yield from self._within_budget(item, "call")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        yield from self._within_budget(item, "teardown")

    def pytest_enter_pdb(self) -> None:
        self._budget.stop()

    def _give_up(self, node: pytest.Item | pytest.Collector, when: Any, reason: str) -> NoReturn:
        """Reports a test that cannot be stopped, and ends the process. xdist then starts another worker."""
        try:
            location = getattr(node, "location", (node.nodeid, None, node.name))
            report = pytest.TestReport(node.nodeid, location, {}, "failed", reason, when)
            phase = self._judge(node, report, OverBudget(reason))
            phase.ends_process = True
            if self._reporter is not None:
                self._reporter.give_up(phase)
            elif isinstance(node, pytest.Item):
                vars(report)[PHASES] = encode_phases([*self._unsent, phase])
                node.ihook.pytest_runtest_logreport(report=report)
        finally:
            os._exit(self._reporter.exit_code_after_giving_up if self._reporter else NOT_JUDGED)

    def pytest_runtest_logfinish(self) -> None:
        if TOO_LARGE in (self._gaps.in_this_test or ""):
            gc.collect()  # The traceback of a test that was too large holds its tensors.

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._node_id = nodeid

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Judges a phase of a test, and attaches the result to its report."""
        if isinstance(call.excinfo and call.excinfo.value, (OverBudget, Hang)):
            self._budget.stop()  # The exception may have come just as the phase was ending.
        report = yield
        phase = self._judge(item, report, call.excinfo.value if call.excinfo else None)
        phase.seconds = report.duration
        # The `check_conformance` fixture launches its kernels in a process of its own.
        for event in map(decode_event, getattr(report, "conformance_events", ())):
            phase.launches += event.check.launches or 0
        if phase.outcome == "inconclusive":
            self._gaps.in_this_test = phase.reason
        if report.failed and self._hints:
            explanations = dict.fromkeys(explain(as_observation(hint)) for hint in self._hints)
            report.sections.append(("npu-sim: this may be the cause", "\n".join(explanations)))
        if call.when == "teardown":
            self._hints.clear()
        vars(report)[PHASES] = encode_phases([*self._unsent, phase])
        vars(report)["npu_sim_process"] = os.getpid()
        self._unsent.clear()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if getattr(report, "npu_sim_process", os.getpid()) != os.getpid():
            # The test ran in another process, as under pytest-forked, and was judged there.
            self._simulation.restart_capture()
            self._unsent.clear()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Judges what was launched after the last test. A worker of xdist then sends what it has left."""
        self._node_id = ""
        self._send(self._judge(session, pytest.CollectReport("", "passed", None, []), None))
        if self._reporter is not None:
            self._reporter.finish(session)
        else:
            vars(session.config)["workeroutput"][PHASES] = encode_phases(self._unsent)
