"""The pytest plugin's entry point. It is loaded in every pytest run, so it imports little until it is asked to work."""

import argparse
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

from ascend_conformance._environment import keep_torch_npu_out
from ascend_conformance._options import DEFAULT_OUT, DEFAULT_SOC, PROFILES, TARGETS

if TYPE_CHECKING:
    from ascend_conformance._output.recorder import Recorder
    from ascend_reports import Check

# The last event of each check that a test has made, encoded.
_EVENTS = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ascend-conformance").addoption
    add("--npu-sim", action="store_true", help="run NPU tests on the CPU, with Triton launches simulated")
    add("--npu-sim-soc", default=DEFAULT_SOC, metavar="SOC", help="the chip to simulate")
    add("--npu-sim-strict", action="store_true", help="let the simulator's warnings fail tests too")
    add("--conformance-target", choices=TARGETS, default="auto", help="where check_conformance runs implementations")
    add("--conformance-profile", choices=list(PROFILES), default="quick", help="how hard check_conformance tries")
    add("--conformance-seed", type=int, default=0, metavar="N", help="the seed of check_conformance")
    add("--conformance-out", default=DEFAULT_OUT, metavar="DIR", help="the folder for check_conformance's reports")
    parser.addini("npu_sim_known", "findings that --npu-sim accepts, each as `KIND: LINE OF SOURCE`", type="linelist")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest.py may import torch_npu, so the simulation starts before those are read.
    _start_simulation(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _start_simulation(config, config.option)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Reporter(config))


def _start_simulation(config: pytest.Config, options: argparse.Namespace) -> None:
    """Starts the simulated NPU, once, if --npu-sim was given."""
    if getattr(options, "npu_sim", False) and not config.pluginmanager.has_plugin("npu-sim"):
        keep_torch_npu_out()
        from ascend_conformance._pytest.npu_sim import SimulatedNpu

        config.pluginmanager.register(SimulatedNpu(config, options.npu_sim_soc, options.npu_sim_strict), "npu-sim")


@pytest.fixture
def check_conformance(request: pytest.FixtureRequest) -> Callable[..., "Check"]:
    """check_conformance(operator, implementation, *, only=(), cases=None, strict=False, known=None)

    Checks an implementation, and fails the test unless it passes. Each is a function, or a name as on the command line.
    """
    from ascend_conformance._pytest.fixture import make_checker

    return make_checker(request, request.node.stash.setdefault(_EVENTS, []))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Attaches a test's events to its report, since xdist carries a report's attributes to its controller."""
    report = yield
    if events := item.stash.get(_EVENTS, None):
        vars(report)["conformance_events"] = events.copy()
        events.clear()
    return report


class _Reporter:
    """Writes one report of all the checks that a session's tests made."""

    def __init__(self, config: pytest.Config) -> None:
        self._option = config.option
        self._out = config.invocation_params.dir / config.option.conformance_out
        self._recorder: Recorder | None = None
        self._incomplete: str | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str) -> None:
        self._incomplete = f"a worker was lost during {crashitem}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for encoded in getattr(report, "conformance_events", ()):
            from ascend_conformance._engine.events import decode_event
            from ascend_conformance._output.recorder import Recorder

            shown = {"profile": self._option.conformance_profile, "seed": self._option.conformance_seed}
            self._recorder = self._recorder or Recorder(self._out, shown)
            self._recorder.record(None, decode_event(encoded))

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if exitstatus == pytest.ExitCode.INTERRUPTED or session.shouldfail or session.shouldstop:
            self._incomplete = "pytest stopped before its last test"
        if self._recorder:
            self._recorder.finish(self._recorder.checks, self._incomplete)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._recorder:
            page = f"conformance report: {self._out / 'index.html'}"
            terminalreporter.write_line(page if self._recorder.is_saved else self._recorder.write_error)
