"""The pytest plugin of a worker that `scheduler.py` has started. It makes each job an item, and sends events back."""

import contextlib
import importlib.metadata
import os
from typing import Any

import msgspec
import pytest

from ascend_conformance._engine.check import run_check
from ascend_conformance._engine.events import CheckFinished, Event, encode_event
from ascend_conformance._engine.summary import empty_check
from ascend_conformance._model.plan import Job, Plan, Settings
from ascend_conformance._naming import file_digest
from ascend_conformance._pytest.servers import server_of

# The names under which xdist carries a `WorkerConfig` to a worker, and an event back.
CONFIG_KEY = "ascend_conformance"
EVENT_KEY = "ascend_conformance_event"


def _files_of(job: Job) -> list[str]:
    return [name for name in (job.implementation, job.declaration) if name]


class Code(msgspec.Struct, frozen=True):
    """The versions of the code on one machine. A worker with other code would judge something else."""

    release: str
    hypothesis: str
    file_digests: dict[str, str | None]

    @classmethod
    def here(cls, plan: Plan) -> "Code":
        names = {name for job in plan.jobs for name in _files_of(job)}
        return cls(
            release=importlib.metadata.version("ascend-conformance"),
            hypothesis=importlib.metadata.version("hypothesis"),
            file_digests={name: file_digest(name) for name in names},
        )

    def mismatch(self, wanted: "Code", job: Job) -> str | None:
        """Says why a worker with this code must not run a job, if there is a reason."""
        if self.release != wanted.release:
            return f"a worker has ascend-conformance {self.release}, and the run has {wanted.release}"
        if self.hypothesis != wanted.hypothesis:
            return (
                f"a worker has Hypothesis {self.hypothesis}, and the run has {wanted.hypothesis}, "
                "so a seed would give other cases there; install the same version"
            )
        for name in _files_of(job):
            if self.file_digests[name] not in (None, wanted.file_digests[name]):
                return f"a worker's copy of {name} differs from the run's"
        return None


class WorkerConfig(msgspec.Struct, frozen=True):
    """What the scheduler tells each worker."""

    plan: Plan
    code: Code
    folder: str | None  # to work in; None if the worker was given a folder of its own
    job_numbers: list[int] = []  # the jobs of this session

    @classmethod
    def of(cls, plan: Plan) -> "WorkerConfig":
        return cls(plan, Code.here(plan), os.getcwd())


class JobItem(pytest.Item):
    """One job. Its name is its number in the plan."""

    def __init__(self, *, job: Job, settings: Settings, mismatch: str | None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._job = job
        self._settings = settings
        self._mismatch = mismatch

    def runtest(self) -> None:
        if self._mismatch:
            self._send(CheckFinished(empty_check(self._job, self._settings, "inconclusive", self._mismatch)))
        else:
            server = server_of(self.config, self._settings.target)
            self._send(run_check(self._job, self._settings, server, self._send))

    def _send(self, event: Event) -> None:
        """Sends an event inside a test report, since xdist has no other public way to reach its controller."""
        properties = [(EVENT_KEY, encode_event(event))]
        report = pytest.TestReport(self.nodeid, ("", None, ""), {}, "passed", None, "call", user_properties=properties)
        self.config.hook.pytest_runtest_logreport(report=report)


def job_number_of(report: pytest.TestReport) -> int:
    return int(report.nodeid.rpartition("::")[2])


def pytest_collection(session: pytest.Session) -> bool | None:
    """Collects the plan's jobs, in place of tests."""
    if not hasattr(session.config, "workerinput"):
        return None  # this is the scheduler's own process
    config = msgspec.json.decode(session.config.workerinput[CONFIG_KEY], type=WorkerConfig)
    if config.folder is not None:
        with contextlib.suppress(OSError):
            os.chdir(config.folder)
    here = Code.here(config.plan)
    session.items = []
    for number in config.job_numbers:
        job = config.plan.jobs[number]
        mismatch = here.mismatch(config.code, job)
        item = JobItem.from_parent(session, name=str(number), job=job, settings=config.plan.settings, mismatch=mismatch)
        session.items.append(item)
    session.testscollected = len(session.items)
    session.config.hook.pytest_collection_finish(session=session)
    return True
