"""Collects a plan's checks as pytest items, so that pytest-xdist can schedule them."""

from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import pytest

from ascend_conformance._checking.check import run_check
from ascend_conformance._checking.processes import ForkServer
from ascend_conformance._environment import visible_cards
from ascend_conformance._plan import Plan

PLAN_SUFFIX = ".conformance-plan"
RESULT_PROPERTY = "ascend_conformance_check"
# Told a job's number and its judged cases, where the check runs in the process that shows progress.
PROGRESS = pytest.StashKey[Callable[[int, int], None]]()
_SERVER = pytest.StashKey[ForkServer]()


class CheckItem(pytest.Item):
    def __init__(self, *, plan: Plan, number: int, **arguments: object) -> None:
        super().__init__(**arguments)  # type: ignore[arg-type]
        self._plan, self._number = plan, number

    def _card(self) -> str | None:
        cards, worker = visible_cards(), getattr(self.config, "workerinput", {}).get("workerid", "gw0")
        return cards[int(worker[2:]) % len(cards)] if cards and self._plan.settings.target == "npu" else None

    def runtest(self) -> None:
        stash = self.config.stash
        if _SERVER not in stash:
            stash[_SERVER] = ForkServer(self._card())
            self.config.add_cleanup(stash[_SERVER].close)
        progress = stash.get(PROGRESS, lambda number, judged: None)
        job = self._plan.jobs[self._number]
        check = run_check(job, self._plan.settings, stash[_SERVER], lambda judged: progress(self._number, judged))
        self.user_properties.append((RESULT_PROPERTY, msgspec.json.encode(check).decode()))
        if check.verdict == "fail":
            pytest.fail(check.findings[0].message, pytrace=False)
        if check.verdict != "pass":
            pytest.skip(check.reason or check.verdict)


class PlanFile(pytest.File):
    def collect(self) -> Iterator[CheckItem]:
        plan = msgspec.json.decode(self.path.read_bytes(), type=Plan)
        for number in range(len(plan.jobs)):
            yield CheckItem.from_parent(self, name=str(number), plan=plan, number=number)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> PlanFile | None:
    return PlanFile.from_parent(parent, path=file_path) if file_path.suffix == PLAN_SUFFIX else None
