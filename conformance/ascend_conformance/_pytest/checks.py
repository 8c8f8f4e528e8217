"""Makes a plan's jobs the items of a pytest session, so that pytest-xdist can schedule them on any machine."""

import contextlib
import importlib.metadata
import os
from typing import Any

import msgspec
import pytest

from ascend_conformance._engine.check import run_check
from ascend_conformance._engine.updates import CheckUpdate, without_cases
from ascend_conformance._model.plan import Job, Plan
from ascend_conformance._naming import file_digest
from ascend_conformance._pytest.servers import server_of

ACCOUNT = "ascend_conformance_account"
# What a session is given: by its controller if it is a worker, and else in its stash.
ORDERS_KEY = "ascend_conformance"
ORDERS = pytest.StashKey[dict[str, Any]]()


def _names(job: Job) -> list[str]:
    return [name for name in (job.implementation, job.declaration) if name]


def _code_here(plan: Plan) -> dict[str, Any]:
    names = {name for job in plan.jobs for name in _names(job)}
    return {
        "release": importlib.metadata.version("ascend-conformance"),
        "hypothesis": importlib.metadata.version("hypothesis"),
        "files": {name: file_digest(name) for name in names},
    }


def orders_for(plan: Plan) -> dict[str, Any]:
    return {"plan": msgspec.json.encode(plan), "folder": os.getcwd(), **_code_here(plan)}


def _mismatch(here: dict[str, Any], orders: dict[str, Any], job: Job) -> str | None:
    """A worker that has other code would judge something that was not asked for."""
    if here["release"] != orders["release"]:
        return f"a worker has ascend-conformance {here['release']}, and the run has {orders['release']}"
    if here["hypothesis"] != orders.get("hypothesis"):
        return (
            f"a worker has Hypothesis {here['hypothesis']}, and the run has {orders.get('hypothesis')}, "
            "so a seed would give other cases there; install the same version"
        )
    stale = (name for name in _names(job) if here["files"][name] not in (None, orders["files"][name]))
    return next((f"a worker's copy of {name} differs from the run's" for name in stale), None)


class CheckItem(pytest.Item):
    def __init__(self, *, plan: Plan, problem: str | None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._settings, self._job, self._problem = plan.settings, plan.jobs[int(self.name)], problem

    def _tell(self, account: CheckUpdate) -> None:
        """As a report, which is what xdist carries to its controller."""
        properties = [(ACCOUNT, account.encode())]
        report = pytest.TestReport(self.nodeid, ("", None, ""), {}, "passed", None, "call", user_properties=properties)
        self.config.hook.pytest_runtest_logreport(report=report)

    def runtest(self) -> None:
        if self._problem:
            return self._tell(CheckUpdate(without_cases(self._job, self._settings, "inconclusive", self._problem)))
        server = server_of(self.config, self._settings.target)
        self._tell(run_check(self._job, self._settings, server, self._tell))


def pytest_collection(session: pytest.Session) -> bool:
    config = session.config
    orders = config.workerinput[ORDERS_KEY] if hasattr(config, "workerinput") else config.stash[ORDERS]
    with contextlib.suppress(OSError):
        os.chdir(orders["folder"] or ".")
    plan = msgspec.json.decode(orders["plan"], type=Plan)
    here = _code_here(plan)
    session.items = [
        CheckItem.from_parent(session, name=str(number), plan=plan, problem=_mismatch(here, orders, plan.jobs[number]))
        for number in orders["numbers"]
    ]
    session.testscollected = len(session.items)
    config.hook.pytest_collection_finish(session=session)
    return True
