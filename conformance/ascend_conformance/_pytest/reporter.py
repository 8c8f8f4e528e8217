"""Writes one set of reports for a pytest session: the fixture's checks, and the tests under `--npu-sim`."""

from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any

import pytest

from ascend_conformance._errors import UsageError

if TYPE_CHECKING:
    from ascend_conformance._output.recorder import Recorder
    from ascend_reports import Check

REPORTER = pytest.StashKey["Reporter"]()


class Reporter:
    """A pytest plugin. It is loaded in every run, so it imports little until there is something to report."""

    def __init__(self, config: pytest.Config) -> None:
        self._option = config.option
        self._out = config.invocation_params.dir / config.option.conformance_out
        self._recorder: Recorder | None = None
        self._has_run_all_tests = False
        self._refusal: str | None = None
        self._incomplete: str | None = None

    def _start_recorder(self, settings: Mapping[str, object]) -> "Recorder":
        """Gives the recorder, and has the results show these settings too."""
        from ascend_conformance._output.recorder import Recorder

        if self._recorder is None:
            self._recorder = Recorder(self._out, settings)
        self._recorder.shown.update(settings)
        return self._recorder

    def record_tests(self, check: "Check", settings: Mapping[str, object]) -> None:
        """Takes the check of the project's own tests, as it stands. Tests still run in a folder that is read-only."""
        if runs_no_tests(self._option) or self._refusal:
            return
        try:
            self._start_recorder(settings).record_tests(check)
        except UsageError as error:
            self._refusal = f"{error}; choose another folder with --conformance-out"

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str) -> None:
        self._incomplete = f"a worker was lost during {crashitem}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for encoded in getattr(report, "conformance_events", ()):
            from ascend_conformance._engine.events import decode_event

            settings = {"profile": self._option.conformance_profile, "seed": self._option.conformance_seed}
            self._start_recorder(settings).record(None, decode_event(encoded))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        result = yield
        self._has_run_all_tests = True
        return result

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """Writes the last reports. It comes after the other plugins' work, and before pytest prints its summary."""
        try:
            yield
        finally:
            if not self._has_run_all_tests or session.shouldfail or session.shouldstop:
                self._incomplete = "pytest stopped before its last test"
            self.finish(self._incomplete)

    def finish(self, incomplete: str | None) -> None:
        if self._recorder:
            self._recorder.finish(self._recorder.checks, incomplete)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._recorder:
            page = f"conformance report: {self._out / 'index.html'}"
            terminalreporter.write_line(page if self._recorder.is_saved else self._recorder.write_error)
        elif self._refusal:
            terminalreporter.write_line(self._refusal)


def runs_no_tests(options: object) -> bool:
    """Says whether pytest was only asked to list something. Then the earlier reports stay."""
    flags = ("help", "collectonly", "markers", "showfixtures", "show_fixtures_per_test", "setuponly", "setupplan")
    return any(getattr(options, flag, False) for flag in flags)
