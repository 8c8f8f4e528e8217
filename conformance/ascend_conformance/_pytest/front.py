"""Runs a plan under a pytest of its own, which no project's configuration or plugins reach."""

import contextlib
import io
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec
import pytest

from ascend_conformance._checking.account import without_cases
from ascend_conformance._plan import Plan
from ascend_conformance._pytest import checks
from ascend_reports import Check
from ascend_reports._results import Verdict
from ascend_sim._patches import Patches


class _Collector:
    def __init__(self, plan: Plan, progress: Callable[[int, int], None]) -> None:
        self._plan, self._progress = plan, progress
        self.checks: dict[int, Check] = {}

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[checks.PROGRESS] = self._progress

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        number = int(report.nodeid.rpartition("::")[2])
        if encoded := dict(report.user_properties).get(checks.RESULT_PROPERTY):
            self.checks[number] = msgspec.json.decode(str(encoded), type=Check)
            self._progress(number, self._plan.settings.cases)
        elif report.failed:
            reason = f"the suite itself failed: {report.longreprtext[-1500:]}"
            self.checks[number] = without_cases(self._plan.jobs[number], self._plan.settings, "inconclusive", reason)


def run_plan(plan: Plan, workers: int, progress: Callable[[int, int], None]) -> list[Check]:
    """Gives one check for each job, whatever became of it."""
    collector, output = _Collector(plan, progress), io.StringIO()
    with tempfile.TemporaryDirectory() as folder, Patches() as patches, contextlib.redirect_stdout(output):
        path, configuration = Path(folder, f"run{checks.PLAN_SUFFIX}"), Path(folder, "pytest.ini")
        path.write_bytes(msgspec.json.encode(plan))
        configuration.write_text("[pytest]\n")
        for name, value in {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}.items():
            patches.environment(name, value)
        arguments = [
            str(path),
            "-c",
            str(configuration),
            "--noconftest",
            "--assert=plain",
            "--capture=no",
            "--tb=short",
        ]
        arguments += ["-p", "no:cacheprovider", "-p", "no:faulthandler", "-p", checks.__name__]
        arguments += ["-p", "xdist.plugin", f"--numprocesses={workers}", "--maxschedchunk=1"] * (workers > 1)
        status = pytest.main(arguments + ["--exitfirst"] * plan.settings.exit_first, plugins=[collector])
    verdict: Verdict = "inconclusive"
    if plan.settings.exit_first and any(check.verdict == "fail" for check in collector.checks.values()):
        verdict, reason = "not_run", "-x stopped the run at an earlier failure"
    elif status == pytest.ExitCode.INTERRUPTED:
        reason = "the run was interrupted"
    else:
        reason = f"pytest stopped: {output.getvalue()[-1500:]}"
    return [
        collector.checks.get(n) or without_cases(job, plan.settings, verdict, reason) for n, job in enumerate(plan.jobs)
    ]
