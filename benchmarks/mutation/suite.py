"""Runs the quick profile on a mutant, with `-x`."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace
from mutants import Mutant, edited_sources
from overlay import write_loader
from switches import has_switch

from ascend_conformance._engine import check as engine
from ascend_conformance._engine.events import Event
from ascend_conformance._engine.verdict import UNFINISHED
from ascend_conformance._model.case import Case
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._sandbox.processes import ForkServer
from ascend_reports import Check

_server = functools.cache(ForkServer)
# With an event after every case, a check can be stopped after the same case on any machine.
engine._SECONDS_BETWEEN_EVENTS = -1.0
# The cases in which the unchanged kernels have passed, in this process.
_passed: set[bytes] = set()


class _Enough(Exception):
    """A check has run as many cases as it may. The argument is how it stands."""


@dataclass(frozen=True)
class Suite:
    """Checks implementations with one seed. If `most_cases` is set, it may leave a mutant undecided."""

    folder: Path
    seed: int
    most_cases: int | None
    is_strict: bool

    @property
    def undecided(self) -> str:
        return f"undecided after {self.most_cases} cases"

    def lines_of(self, job: Job) -> list[str]:
        """Gives the lines of the unchanged kernels that a job launches, whether they run or not."""
        check = self._check(job, {})
        if check.verdict == "fail" or check.reason not in (None, UNFINISHED):
            problem = check.findings[0].message if check.findings else check.reason
            raise SystemExit(f"error: {job.operator} must pass unchanged: {problem}")
        ran = [f"{file}:{line}" for file, lines in check.covered.items() for line in lines]
        return [*ran, *check.lines_never_run]

    def outcome(self, mutant: Mutant, jobs: Sequence[Job], switched: Mapping[Path, str]) -> str:
        """Says what becomes of a mutant. `switched` has the sources, if any, in which it is behind a switch."""
        is_switched = bool(switched) and has_switch(mutant)
        sources = switched if is_switched else edited_sources(mutant.edits)
        result = "survived"
        for job in jobs:
            check = self._check(job, sources, mutant.name)
            if check.verdict == "fail":
                finding = min(check.findings, key=lambda each: each.severity != "error")
                if finding.kind == "compile-error":
                    # Another mutant in the same build may be the cause.
                    return self.outcome(mutant, jobs, {}) if is_switched else "invalid"
                self._require_pass(replace(job, case=msgspec.convert(finding.case, Case)), switched)
                return f"killed: {finding.kind} in case {check.cases} of {job.operator}"
            if check.reason == UNFINISHED:
                result = self.undecided
            elif check.verdict != "pass" and result == "survived":
                result = f"survived: {check.reason}"
        return result

    def _require_pass(self, job: Job, switched: Mapping[Path, str]) -> None:
        """Makes sure that a kill is no false alarm: with no mutant switched on, its case must pass."""
        key = msgspec.json.encode(job)
        if key not in _passed:
            check = self._check(job, switched)
            if check.verdict == "fail":
                raise SystemExit(f"error: {job.operator} must pass unchanged: {check.findings[0].message}")
            _passed.add(key)

    def _check(self, job: Job, sources: Mapping[Path, str], switched_on: str | None = None) -> Check:
        loader = write_loader(job.implementation, sources, self.folder, switched_on)
        # Huawei's compiler would take most of the time. It can only add findings, so the figure is a lower bound.
        settings = Settings(seed=self.seed, strict=self.is_strict, exit_first=True, compiles=False)
        cases = itertools.count(1)

        def stop_early(event: Event) -> None:
            if event.check.verdict == "fail" or next(cases) == self.most_cases:
                raise _Enough(event.check)

        try:
            return engine.run_check(replace(job, implementation=loader), settings, _server(), stop_early).check
        except _Enough as enough:
            check: Check = enough.args[0]
            return check
