"""Runs a plan on several workers, with pytest-xdist as the scheduler. `worker.py` is the other end.

It starts a pytest session of its own, which no project's configuration or plugins reach.
"""

import contextlib
import io
import os
from typing import Any

import msgspec
import pytest

from ascend_conformance._engine.events import decode_event
from ascend_conformance._engine.runs import INTERRUPTED, Listener, Run, Stop, suite_failure
from ascend_conformance._environment import AUTOLOAD_VARIABLE
from ascend_conformance._model.plan import Plan
from ascend_conformance._pytest import worker, xdist_internals
from ascend_conformance._pytest.gateways import WORKER_VARIABLE, Workers
from ascend_conformance._running.tracebacks import describe_error

_ENVIRONMENT = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
_ARGUMENTS = (
    f"--config-file={os.devnull} --noconftest --assert=plain --capture=no --tb=short -p no:cacheprovider "
    f"-p no:faulthandler -p no:junitxml -p xdist.plugin --dist=load --maxschedchunk=1 -p {worker.__name__}"
).split()
_LONGEST_OUTPUT = 1500


def run_on_workers(plan: Plan, workers: Workers, listener: Listener) -> str | None:
    """Runs the jobs, and gives what ended the run early, if anything did. Lost machines are removed from `workers`."""
    run = Run(plan, listener)
    config = worker.WorkerConfig.of(plan)
    output = io.StringIO()
    with pytest.MonkeyPatch.context() as patches, contextlib.redirect_stdout(output):
        for name, value in _ENVIRONMENT.items():
            patches.setenv(name, value)
        try:
            while _Session(run, workers, config).run():
                pass
        except KeyboardInterrupt:
            run.stop = run.stop or Stop(INTERRUPTED)
    return run.finish(f"pytest stopped: {output.getvalue()[-_LONGEST_OUTPUT:]}")


def _gateway_argument(number: int, gateway: str) -> str:
    parts = [gateway]
    if "chdir=" not in gateway:
        # Without a folder, xdist would make one on the other machine.
        parts.append("chdir=.")
    variables = {WORKER_VARIABLE: str(number), AUTOLOAD_VARIABLE: "0", **_ENVIRONMENT}
    parts += [f"env:{name}={value}" for name, value in variables.items()]
    return f"--tx={'//'.join(parts)}"


class _Session:
    """One pytest session, for the jobs that have not started. It is a plugin of that session."""

    def __init__(self, run: Run, workers: Workers, config: worker.WorkerConfig) -> None:
        self._run = run
        self._workers = workers
        self._config = msgspec.structs.replace(config, job_numbers=run.not_started())
        self._has_lost_a_worker = False

    def run(self) -> bool:
        """Runs the session. Gives True if another one is needed."""
        needed = list(self._workers.gateways.items())[: len(self._config.job_numbers)]
        arguments = [_gateway_argument(number, gateway) for number, gateway in needed]
        if pytest.main([*_ARGUMENTS, *arguments], plugins=[self]) == pytest.ExitCode.INTERRUPTED:
            self._run.stop = self._run.stop or Stop(INTERRUPTED)
        return self._needs_another_session()

    def _needs_another_session(self) -> bool:
        # xdist cannot hand a lost worker's waiting jobs to workers that it has already told to end.
        if not self._has_lost_a_worker or self._run.stop:
            return False
        return bool(self._workers) and bool(self._run.not_started())

    def _should_restart(self, specification: Any) -> bool:
        """Restarts only local workers. xdist would wait for ever on a machine that is gone."""
        if specification.popen:
            return True
        self._workers.gateways.pop(int(specification.env[WORKER_VARIABLE]), None)
        return False

    def pytest_xdist_setupnodes(self, config: pytest.Config) -> None:
        xdist_internals.forbid_copying_to_workers(config)
        xdist_internals.restart_lost_workers_only_if(config, self._should_restart)

    def pytest_configure_node(self, node: Any) -> None:
        config = self._config
        if xdist_internals.specification_of(node).chdir != ".":
            config = msgspec.structs.replace(config, folder=None)
        node.workerinput[worker.CONFIG_KEY] = msgspec.json.encode(config)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        if not self._needs_another_session():
            cause = "they were lost" if self._has_lost_a_worker else describe_error(excinfo.value)
            self._run.stop = self._run.stop or Stop(f"the workers could not go on: {cause}")
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._run.stop:
            return
        number = worker.job_number_of(report)
        if encoded := dict(report.user_properties).get(worker.EVENT_KEY):
            try:
                self._run.emit(number, decode_event(str(encoded)))
            except Stop as stop:
                self._run.stop = stop
                pytest.exit(stop.reason)
        elif report.failed and report.when in ("setup", "call", "teardown"):
            self._run.abandon(number, suite_failure(report.longreprtext))
        elif report.failed:
            self._has_lost_a_worker = True
            self._run.abandon(number, "its worker was lost")
