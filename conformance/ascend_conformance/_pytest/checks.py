"""Makes a plan's jobs the items of a pytest session, so that pytest-xdist can schedule them on any machine."""

import contextlib
import importlib.metadata
import os
from typing import Any

import msgspec
import pytest

from ascend_conformance._checking.account import Account, without_cases
from ascend_conformance._checking.check import run_check
from ascend_conformance._checking.processes import ForkServer
from ascend_conformance._environment import visible_cards
from ascend_conformance._plan import Plan

WORKER_VARIABLE = "ASCEND_CONFORMANCE_WORKER"
ACCOUNT = "ascend_conformance_account"
# What a session is given: by its controller if it is a worker, and else in its stash.
ORDERS_KEY = "ascend_conformance"
ORDERS = pytest.StashKey[dict[str, Any]]()
_SERVER = pytest.StashKey[ForkServer]()


def release() -> str:
    return importlib.metadata.version("ascend-conformance")


def encode(account: Account) -> str:
    return msgspec.json.encode(account).decode()


def decode(text: str) -> Account:
    return msgspec.json.decode(text, type=Account)


def server_of(config: pytest.Config, target: str, import_path: list[str]) -> ForkServer:
    """One for each worker, which on an NPU has a card of its own."""
    if _SERVER not in config.stash:
        number = os.environ.get(WORKER_VARIABLE) or getattr(config, "workerinput", {}).get("workerid", "gw0")[2:]
        cards = visible_cards() if target == "npu" else []
        config.stash[_SERVER] = ForkServer(cards[int(number) % len(cards)] if cards else None, import_path)
        config.add_cleanup(config.stash[_SERVER].close)
    return config.stash[_SERVER]


class CheckItem(pytest.Item):
    def __init__(self, *, plan: Plan, problem: str | None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._settings, self._job, self._problem = plan.settings, plan.jobs[int(self.name)], problem

    def _tell(self, account: Account) -> None:
        """As a report, which is what xdist carries to its controller."""
        properties = [(ACCOUNT, encode(account))]
        report = pytest.TestReport(self.nodeid, ("", None, ""), {}, "passed", None, "call", user_properties=properties)
        self.config.hook.pytest_runtest_logreport(report=report)

    def runtest(self) -> None:
        if self._problem:
            return self._tell(Account(without_cases(self._job, self._settings, "inconclusive", self._problem)))
        server = server_of(self.config, self._settings.target, [])
        self._tell(run_check(self._job, self._settings, server, self._tell))


def pytest_collection(session: pytest.Session) -> bool:
    config = session.config
    orders = config.workerinput[ORDERS_KEY] if hasattr(config, "workerinput") else config.stash[ORDERS]
    with contextlib.suppress(OSError):
        os.chdir(orders["folder"] or ".")
    plan, problem = msgspec.json.decode(orders["plan"], type=Plan), None
    if orders["release"] != release():
        problem = f"a worker has ascend-conformance {release()}, and the run has {orders['release']}"
    names = map(str, range(len(plan.jobs)))
    session.items = [CheckItem.from_parent(session, name=name, plan=plan, problem=problem) for name in names]
    session.testscollected = len(session.items)
    config.hook.pytest_collection_finish(session=session)
    return True
