"""One check: an implementation of an operator on a target, from loading it to its verdict."""

import contextlib
import os
import time
from collections.abc import Callable

import msgspec

from ascend_conformance._declaration.plain_schema import from_plain_data
from ascend_conformance._engine.exploration import Exploration
from ascend_conformance._engine.grouping import FailureGroup, Triage, as_seen
from ascend_conformance._engine.known_failures import KnownFailure, known_at, unmatched
from ascend_conformance._engine.script import Script, write_script
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._engine.updates import CheckUpdate, build_check, without_cases
from ascend_conformance._errors import BrokenDevice, NotRunnable, UsageError
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._operators import find_operator
from ascend_conformance._sandbox.client import Sandbox
from ascend_conformance._sandbox.processes import ForkServer
from ascend_conformance._sandbox.protocol import CaseResult, Loaded, Request, Setup
from ascend_conformance._sandbox.queue_fallback import QueueFallback
from ascend_reports import Check

_SECONDS_BETWEEN_ACCOUNTS = 1.0
_ENDINGS = UsageError, NotRunnable, BrokenDevice


def setup_of(job: Job, settings: Settings) -> Setup:
    return Setup(job.operator, job.declaration, job.implementation, settings, os.getcwd(), job.import_path)


def open_child(job: Job, settings: Settings, server: ForkServer) -> Sandbox:
    return QueueFallback(server, setup_of(job, settings), settings.timeout)


def space_of(job: Job, loaded: Loaded) -> Space:
    operator = from_plain_data(loaded.schema) if loaded.schema else find_operator(job.operator)
    space = Space.of(operator, [*loaded.domain, *job.only], operator.unsupported_options(loaded.supported_options))
    if job.case is not None and job.case not in space:
        raise UsageError(f"the case is outside the domain or the options of {job.implementation}")
    return space


class _Checker:
    def __init__(self, job: Job, settings: Settings, child: Sandbox, tell: Callable[[CheckUpdate], None]) -> None:
        self._job, self._settings, self._child, self._tell = job, settings, child, tell
        self._start = self._told_at = time.monotonic()
        self._told_of = 0
        self._loaded = child.load()
        self._space = space_of(job, self._loaded)
        known_failures = [KnownFailure.of(known, self._space) for known in job.known]
        self._stats = CheckStats(settings, known_failures, self._space.operator.ordinary_values)

    def run(self) -> CheckUpdate:
        try:
            Exploration(self._job, self._space, self._child, self._stats, self._after_case).run()
            faults = self._faults(shrinks=self._job.case is None and not self._settings.exit_first)
        except _ENDINGS as error:
            if not (self._stats.judged or self._stats.observed):
                raise
            # What was found until then still stands.
            self._stats.inconclusive[str(error)] += 1
            return CheckUpdate(self._build_check(self._faults(shrinks=False)))
        # One that came only while a warning was being shrunk must not be lost.
        for reason in self._child.unexplained_crashes:
            self._stats.inconclusive[reason] = max(self._stats.inconclusive[reason], 1)
        check = self._build_check(faults)
        return CheckUpdate(check, [self._script(check, number) for number in range(len(check.findings))])

    def _after_case(self) -> None:
        """A new symptom is told at once, so that it outlasts whatever ends the run."""
        observed, now = len(self._stats.observed), time.monotonic()
        if observed > self._told_of or now > self._told_at + _SECONDS_BETWEEN_ACCOUNTS:
            self._tell(CheckUpdate(self._build_check(self._faults(shrinks=False), is_final=False), is_final=False))
            self._told_of, self._told_at = observed, time.monotonic()

    def _without_excused(self, case: Case) -> CaseResult:
        outcome = self._child.run(Request(case, known=known_at(self._stats.known_failures, case)))
        return msgspec.structs.replace(
            outcome, observations=unmatched(self._stats.known_failures, case, outcome.observations)
        )

    def _faults(self, shrinks: bool) -> list[FailureGroup]:
        observed = self._stats.observed
        shrunk = {key: seen for key, seen in observed.items() if shrinks and key[0] != "missing-refusal"}
        faults = Triage(self._space, self._without_excused, self._child.load_seconds).faults(shrunk)
        faults += [as_seen(self._space, seen) for key, seen in observed.items() if key not in shrunk]
        return sorted(faults, key=lambda fault: fault.observation.severity)

    def _build_check(self, faults: list[FailureGroup], is_final: bool = True) -> Check:
        check = build_check(self._job, self._space, self._loaded, self._stats, faults, is_final)
        check.seconds = round(time.monotonic() - self._start, 3)
        return check

    def _script(self, check: Check, number: int) -> Script | None:
        finding = check.findings[number]
        try:
            packed = self._child.run(Request(msgspec.convert(finding.case, Case), "pack")).packed
        except _ENDINGS:
            return None
        on_host = self._space.operator.details.runs_on_host
        return write_script(check, finding, self._settings, on_host, packed) if packed else None


def run_check(
    job: Job, settings: Settings, server: ForkServer, tell: Callable[[CheckUpdate], None] = lambda account: None
) -> CheckUpdate:
    """`tell` gets accounts of how it stands on the way."""
    try:
        with contextlib.closing(open_child(job, settings, server)) as child:
            return _Checker(job, settings, child, tell).run()
    except _ENDINGS as error:
        check = without_cases(
            job, settings, "inconclusive" if isinstance(error, BrokenDevice) else "not_run", str(error)
        )
        check.is_setup_error = isinstance(error, UsageError)
        return CheckUpdate(check)
