"""The pytest plugin's entry point. It is loaded in every pytest run, so it imports little until it is asked to work."""

import argparse
import contextlib
import os
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

import pytest

from ascend_conformance._environment import keep_torch_npu_out
from ascend_conformance._errors import UsageError
from ascend_conformance._options import DEFAULT_OUT, DEFAULT_SOC, PROFILES, TARGETS
from ascend_conformance._pytest.reporter import REPORTER, Reporter, runs_no_tests

if TYPE_CHECKING:
    from ascend_reports import Check

# The last event of each check that a test has made, encoded.
_EVENTS = pytest.StashKey[list[str]]()
_LARGEST_LIMIT = 1_000_000


def _limit(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= _LARGEST_LIMIT:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to {_LARGEST_LIMIT:,}")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ascend-conformance").addoption
    add("--npu-sim", action="store_true", help="run NPU tests on the CPU, with kernel launches simulated")
    add("--npu-sim-soc", default=DEFAULT_SOC, metavar="SOC", help="the chip to simulate")
    add("--npu-sim-strict", action="store_true", help="let the simulator's warnings fail tests too")
    add("--npu-sim-known", dest="npu_sim_known_file", metavar="FILE", help="the known-failure file")
    add("--npu-sim-require-launch", action="store_true", help="do not pass the run if a test launched no kernel")
    add("--npu-sim-seconds", type=_limit, default=60, metavar="S", help="a test's time (default 60; 0: no limit)")
    add("--npu-sim-memory", type=_limit, default=4, metavar="GIB", help="a test's memory (default 4; 0: no limit)")
    add("--conformance-target", choices=TARGETS, default="auto", help="where check_conformance runs implementations")
    add("--conformance-profile", choices=list(PROFILES), default="quick", help="how hard the checks try")
    add("--conformance-seed", type=int, default=0, metavar="N", help="the seed of check_conformance")
    add("--conformance-out", default=DEFAULT_OUT, metavar="DIR", help="the folder for the reports")
    parser.addini("npu_sim_known", "findings that --npu-sim accepts, each as `KIND: LINE OF SOURCE`", type="linelist")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest.py may import torch_npu, so the simulation starts before those are read.
    _start_simulation(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _start_simulation(config, config.option)
    if not hasattr(config, "workerinput"):
        config.stash[REPORTER] = Reporter(config)
        config.pluginmanager.register(config.stash[REPORTER])


def _start_simulation(config: pytest.Config, options: argparse.Namespace) -> None:
    """Starts the simulated NPU, once, if --npu-sim was given."""
    if getattr(options, "npu_sim", False) and not config.pluginmanager.has_plugin("npu-sim"):
        keep_torch_npu_out()
        from ascend_conformance._pytest.npu_sim.hooks import SimulatedNpu

        _withdraw_reports(config, options)
        config.pluginmanager.register(SimulatedNpu(config, options), "npu-sim")


def _withdraw_reports(config: pytest.Config, options: argparse.Namespace) -> None:
    """Withdraws earlier reports now, so that a run that is refused, or fails in a conftest.py, leaves no old pass."""
    from ascend_conformance._output.sessions import session_folder

    out = config.invocation_params.dir / options.conformance_out
    # Under xdist, the folder is the controller's. A worker's config does not yet say that it is one.
    if out.is_dir() and "PYTEST_XDIST_WORKER" not in os.environ and not runs_no_tests(options):
        # The reporter says so if the folder cannot be written.
        with contextlib.suppress(UsageError):
            config.add_cleanup(session_folder(out).close)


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
