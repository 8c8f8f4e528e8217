"""Runs a plan under a pytest of its own, which no project's configuration or plugins reach."""

import contextlib
import io
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import pytest

from ascend_conformance._engine.updates import UNFINISHED, CheckUpdate, without_cases
from ascend_conformance._errors import UsageError
from ascend_conformance._model.plan import Plan
from ascend_conformance._pytest import checks
from ascend_conformance._pytest.servers import WORKER_VARIABLE
from ascend_conformance._sandbox.tracebacks import describe_error
from ascend_reports import Verdict

_ENVIRONMENT = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
_ARGUMENTS = (
    f"--config-file={os.devnull} --noconftest --assert=plain --capture=no --tb=short -p no:cacheprovider "
    f"-p no:faulthandler -p no:junitxml -p {checks.__name__}"
)
_MOST_WORKERS = 1024
INTERRUPTED = "the run was interrupted"


class Stop(Exception):
    """Raised by a listener to end the run; its text says why."""


@dataclass
class Workers:
    """xdist's gateways, by number. With none, the checks run in this process."""

    gateways: dict[int, str]

    @classmethod
    def of(cls, specifications: Sequence[str]) -> "Workers":
        gateways: list[str] = []
        for text in specifications:
            match = re.fullmatch(r"(?:([1-9]\d{0,3})\*)?(popen(//.*)?|(ssh|socket|vagrant_ssh)=.+)", text)
            if match is None:
                raise UsageError(f"--tx {text} is not a gateway, such as 2*popen, ssh=HOST or socket=ADDRESS:PORT")
            gateways += [match[2]] * int(match[1] or 1)
        if len(gateways) > _MOST_WORKERS:
            raise UsageError(f"--tx names {len(gateways)} workers, more than the limit of {_MOST_WORKERS}")
        return cls(dict(enumerate(gateways)))

    def __len__(self) -> int:
        return len(self.gateways)

    def arguments(self, jobs: int) -> list[str]:
        arguments = ["-p", "xdist.plugin", "--dist=load", "--maxschedchunk=1"] if self.gateways else []
        for number, gateway in list(self.gateways.items())[:jobs]:
            # Without a folder, xdist would make one on the other machine.
            folder = "" if "chdir=" in gateway else "//chdir=."
            variables = {WORKER_VARIABLE: number, "TORCH_DEVICE_BACKEND_AUTOLOAD": 0, **_ENVIRONMENT}
            arguments.append(f"--tx={gateway}{folder}" + "".join(f"//env:{n}={v}" for n, v in variables.items()))
        return arguments


class _Controller:
    def __init__(self, plan: Plan, workers: Workers, listen: Callable[[int, CheckUpdate], None]) -> None:
        self._plan, self._workers, self._listen = plan, workers, listen
        self._orders = checks.orders_for(plan)
        self._latest: dict[int, CheckUpdate] = {}
        self._has_lost_a_worker = False
        self.stop: tuple[Verdict, str] | None = None

    def begin(self) -> int:
        """Gives a session the jobs that have not started, and counts them."""
        self._orders["numbers"] = [number for number in range(len(self._plan.jobs)) if number not in self._latest]
        self._has_lost_a_worker = False
        return len(self._orders["numbers"])

    @property
    def needs_another_session(self) -> bool:
        """xdist cannot hand a lost worker's waiting jobs to workers that it has already told to end."""
        is_possible = self._has_lost_a_worker and not self.stop and len(self._workers) > 0
        return is_possible and len(self._latest) < len(self._plan.jobs)

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[checks.ORDERS] = self._orders

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """xdist starts a lost worker again, and would wait for ever on a machine that is gone."""
        if (scheduler := session.config.pluginmanager.get_plugin("dsession")) is None:
            return
        clone = scheduler._clone_node

        def clone_if_local(node: Any) -> None:
            if node.gateway.spec.popen:
                clone(node)
            else:
                self._workers.gateways.pop(int(node.gateway.spec.env[WORKER_VARIABLE]), None)

        scheduler._clone_node = clone_if_local

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config) -> None:
        """xdist would copy pytest into each worker's folder, and delete what a `pytest` folder there holds."""
        scheduler: Any = config.pluginmanager.get_plugin("dsession")
        scheduler.nodemanager.roots = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        has_own_folder = node.gateway.spec.chdir != "."
        node.workerinput[checks.ORDERS_KEY] = self._orders | ({"folder": ""} if has_own_folder else {})

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        if not self.needs_another_session:
            cause = "they were lost" if self._has_lost_a_worker else describe_error(excinfo.value)
            self.stop = self.stop or ("inconclusive", f"the workers could not go on: {cause}")
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.stop:
            return
        number = int(report.nodeid.rpartition("::")[2])
        try:
            if encoded := dict(report.user_properties).get(checks.ACCOUNT):
                self._latest[number] = account = CheckUpdate.decode(str(encoded))
                self._listen(number, account)
                if self._plan.settings.exit_first and account.is_final and account.check.verdict == "fail":
                    self.stop = "not_run", "-x stopped the run at an earlier failure"
            elif report.failed:
                is_lost = report.when not in ("setup", "call", "teardown")
                cause = "its worker was lost" if is_lost else f"the suite itself failed: {report.longreprtext[-1500:]}"
                self._has_lost_a_worker |= is_lost
                self.close(number, "inconclusive", cause)
        except Stop as stop:
            self.stop = "inconclusive", str(stop)
        if self.stop:
            pytest.exit(self.stop[1])

    def close(self, number: int, verdict: Verdict, reason: str) -> None:
        """Ends a job that gave no last account. What it had found still stands."""
        latest = self._latest.get(number)
        if latest is None or not latest.is_final:
            check = latest.check if latest else without_cases(self._plan.jobs[number], self._plan.settings, verdict, "")
            check.reason = f"{UNFINISHED}: {reason}" if latest else reason
            self._latest[number] = CheckUpdate(check)
            with contextlib.suppress(Stop):
                self._listen(number, self._latest[number])


def run_plan(plan: Plan, workers: Workers, listen: Callable[[int, CheckUpdate], None]) -> str | None:
    """The listener gets a last account of each job, whatever became of it. Gives what ended the run early, if any."""
    controller, output = _Controller(plan, workers, listen), io.StringIO()
    with mock.patch.dict("os.environ", _ENVIRONMENT), contextlib.redirect_stdout(output):
        try:
            while True:
                status = pytest.main(
                    [*_ARGUMENTS.split(), *workers.arguments(controller.begin())], plugins=[controller]
                )
                if status == pytest.ExitCode.INTERRUPTED or not controller.needs_another_session:
                    break
        except KeyboardInterrupt:
            status = pytest.ExitCode.INTERRUPTED
    if status == pytest.ExitCode.INTERRUPTED:
        controller.stop = controller.stop or ("inconclusive", INTERRUPTED)
    cause = f"pytest stopped: {output.getvalue()[-1500:]}"
    for number in range(len(plan.jobs)):
        controller.close(number, *controller.stop or ("inconclusive", cause))
    return controller.stop and controller.stop[1]
