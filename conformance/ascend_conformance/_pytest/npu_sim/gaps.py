"""Follows the simulator's gaps to every test that they may affect."""

import contextlib
import threading
from collections.abc import Generator
from typing import Any
from unittest import mock

import pytest

from ascend_conformance._pytest.npu_sim.errors import gap_behind
from ascend_conformance._pytest.npu_sim.judge import Report
from ascend_sim import Capture, Simulation, Unsupported


def first_gap(capture: Capture) -> str | None:
    return next(map(str, capture.unsupported), None)


class Gaps:
    """A pytest plugin. It records the gaps that the simulation has not seen, and those that later phases rest on."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self.in_this_test: str | None = None
        self.at_import: dict[str, str] = {}  # by the node id of a file or a folder
        self._in_fixtures: dict[pytest.FixtureDef[object], str] = {}

    def note(self, error: BaseException | None) -> bool:
        """Records the gap that led to an exception in the current capture. Says whether there is one."""
        gap = gap_behind(error)
        if gap:
            with contextlib.suppress(Unsupported), self._simulation.watching():
                raise Unsupported(gap)
        return gap is not None

    def before(self, node: pytest.Item | pytest.Collector, report: Report, launches: int) -> str | None:
        """Gives the gap that a phase rests on: in an earlier phase, in a shared fixture, or at import."""
        if not isinstance(node, pytest.Item):
            return None
        if report.when == "teardown":
            return self.in_this_test if report.failed else None
        for fixture, gap in self._in_fixtures.items():
            if fixture.argname in getattr(node, "fixturenames", ()) and fixture.cached_result is not None:
                return gap
        # A file may have chosen a fallback at import, or lack some data. A test that passed with kernels shows neither.
        if report.passed and (report.when == "setup" or launches):
            return None
        gaps = (self.at_import.get(parent.nodeid) for parent in node.listchain())
        return next(filter(None, gaps), None)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Watches the exceptions that end threads. By now, pytest has installed its own hook for them."""
        pytests_hook = threading.excepthook

        def hook(arguments: Any) -> None:
            if not self.note(arguments.exc_value):
                pytests_hook(arguments)

        patch = mock.patch.object(threading, "excepthook", hook)
        patch.start()
        session.config.add_cleanup(patch.stop)

    def pytest_runtest_logstart(self) -> None:
        self.in_this_test = None

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object]) -> Generator[None, object, object]:
        """Remembers a gap in a fixture, since later tests may get the same value without running it."""
        self._in_fixtures.pop(fixturedef, None)
        try:
            return (yield)
        finally:
            # An earlier gap counts too, since this fixture may be made from that one's value.
            gap = first_gap(self._simulation.capture)
            if gap and fixturedef.scope != "function":
                self._in_fixtures[fixturedef] = gap
