"""One check: an implementation of an operator on a target, from loading it to its verdict."""

import contextlib
import os
import time
from collections.abc import Callable

import msgspec

from ascend_conformance._cases.case import Case
from ascend_conformance._cases.space import Space
from ascend_conformance._checking.account import Account, without_cases, write_up
from ascend_conformance._checking.excuses import Excuse, known_at, unexcused
from ascend_conformance._checking.exploration import Exploration
from ascend_conformance._checking.isolation import Isolated
from ascend_conformance._checking.processes import ForkServer
from ascend_conformance._checking.queue_fallback import QueueFallback
from ascend_conformance._checking.script import Script, write_script
from ascend_conformance._checking.tally import Tally
from ascend_conformance._checking.triage import Fault, Triage, as_seen
from ascend_conformance._child.protocol import Loaded, Outcome, Request, Setup
from ascend_conformance._errors import BrokenDevice, NotRunnable, UsageError
from ascend_conformance._operators import find_operator
from ascend_conformance._own.plain_schema import from_plain_data
from ascend_conformance._plan import Job, Settings
from ascend_reports import Check

_SECONDS_BETWEEN_ACCOUNTS = 1.0
_ENDINGS = UsageError, NotRunnable, BrokenDevice


def setup_of(job: Job, settings: Settings) -> Setup:
    return Setup(job.operator, job.declaration, job.implementation, settings, os.getcwd(), job.import_path)


def open_child(job: Job, settings: Settings, server: ForkServer) -> Isolated:
    return QueueFallback(server, setup_of(job, settings), settings.timeout)


def space_of(job: Job, loaded: Loaded) -> Space:
    operator = from_plain_data(loaded.schema) if loaded.schema else find_operator(job.operator)
    space = Space.of(operator, [*loaded.domain, *job.only], operator.absent_options(loaded.offered))
    if job.case is not None and job.case not in space:
        raise UsageError(f"the case is outside the domain or the options of {job.implementation}")
    return space


class _Checker:
    def __init__(self, job: Job, settings: Settings, child: Isolated, tell: Callable[[Account], None]) -> None:
        self._job, self._settings, self._child, self._tell = job, settings, child, tell
        self._start = self._told_at = time.monotonic()
        self._told_of = 0
        self._loaded = child.load()
        self._space = space_of(job, self._loaded)
        excuses = [Excuse.of(known, self._space) for known in job.known]
        self._tally = Tally(settings, excuses, self._space.operator.ordinary_values)

    def run(self) -> Account:
        try:
            Exploration(self._job, self._space, self._child, self._tally, self._after_case).run()
            faults = self._faults(shrinks=self._job.case is None and not self._settings.exit_first)
        except _ENDINGS as error:
            if not (self._tally.judged or self._tally.sightings):
                raise
            # What was found until then still stands.
            self._tally.undecided[str(error)] += 1
            return Account(self._write_up(self._faults(shrinks=False)))
        # One that came only while a warning was being shrunk must not be lost.
        for reason in self._child.unexplained_crashes:
            self._tally.undecided[reason] = max(self._tally.undecided[reason], 1)
        check = self._write_up(faults)
        return Account(check, [self._script(check, number) for number in range(len(check.findings))])

    def _after_case(self) -> None:
        """A new symptom is told at once, so that it outlasts whatever ends the run."""
        sightings, now = len(self._tally.sightings), time.monotonic()
        if sightings > self._told_of or now > self._told_at + _SECONDS_BETWEEN_ACCOUNTS:
            self._tell(Account(self._write_up(self._faults(shrinks=False), is_final=False), is_final=False))
            self._told_of, self._told_at = sightings, time.monotonic()

    def _without_excused(self, case: Case) -> Outcome:
        outcome = self._child.run(Request(case, known=known_at(self._tally.excuses, case)))
        return msgspec.structs.replace(outcome, symptoms=unexcused(self._tally.excuses, case, outcome.symptoms))

    def _faults(self, shrinks: bool) -> list[Fault]:
        sightings = self._tally.sightings
        shrunk = {key: seen for key, seen in sightings.items() if shrinks and key[0] != "missing-refusal"}
        faults = Triage(self._space, self._without_excused, self._child.load_seconds).faults(shrunk)
        faults += [as_seen(self._space, seen) for key, seen in sightings.items() if key not in shrunk]
        return sorted(faults, key=lambda fault: fault.symptom.severity)

    def _write_up(self, faults: list[Fault], is_final: bool = True) -> Check:
        check = write_up(self._job, self._space, self._loaded, self._tally, faults, is_final)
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
    job: Job, settings: Settings, server: ForkServer, tell: Callable[[Account], None] = lambda account: None
) -> Account:
    """`tell` gets accounts of how it stands on the way."""
    try:
        with contextlib.closing(open_child(job, settings, server)) as child:
            return _Checker(job, settings, child, tell).run()
    except _ENDINGS as error:
        check = without_cases(
            job, settings, "inconclusive" if isinstance(error, BrokenDevice) else "not_run", str(error)
        )
        check.is_setup_error = isinstance(error, UsageError)
        return Account(check)
