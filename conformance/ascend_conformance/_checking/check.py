"""One check: an implementation of an operator on a target, from loading it to its verdict."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable

from ascend_conformance._cases.case import Case
from ascend_conformance._cases.domain import Domain, split_clauses
from ascend_conformance._cases.generation import generate
from ascend_conformance._cases.space import LARGEST_CASE, Space
from ascend_conformance._checking import account
from ascend_conformance._checking.isolation import Isolated
from ascend_conformance._checking.processes import ForkServer
from ascend_conformance._checking.tally import Tally
from ascend_conformance._checking.triage import Fault, Triage
from ascend_conformance._child.protocol import Loaded, Request, Setup
from ascend_conformance._errors import BrokenDevice, NotRunnable, UsageError
from ascend_conformance._judging.symptom import Symptom
from ascend_conformance._operators import find_operator
from ascend_conformance._plan import PROFILES, Job, Settings
from ascend_reports import Check

# Draws for each case that is wanted: enough for an implementation that takes one case in twenty.
_MOST_DRAWS = 20
_MOST_UNDECIDED = 50


def open_child(job: Job, settings: Settings, server: ForkServer) -> Isolated:
    setup = Setup(job.operator, job.implementation, settings.target, settings.soc, settings.compile_seconds)
    return Isolated(server, setup, settings.timeout)


def space_of(job: Job, loaded: Loaded) -> Space:
    operator = find_operator(job.operator)
    space = Space(operator, Domain(operator.axes))
    space.domain.without_options(operator.absent_options(loaded.offered))
    for clause in split_clauses([*loaded.domain, *job.only]):
        space.domain.restrict(clause)
    if job.case is not None and space.changed(job.case, {}) != job.case:
        raise UsageError(f"the case is outside the domain or the options of {job.implementation}")
    return space


class _Checker:
    def __init__(self, job: Job, settings: Settings, child: Isolated, progress: Callable[[int], None]) -> None:
        self._job, self._settings, self._child, self._progress = job, settings, child, progress
        self._operator = find_operator(job.operator)
        self._tally = Tally()

    def run(self) -> Check:
        loaded = self._child.load()
        space = space_of(self._job, loaded)
        if self._job.case is not None:
            wanted, cases = 1, [self._job.case]
        else:
            wanted, cases = self._settings.cases, space.edge_cases(PROFILES[self._settings.profile].has_models)
        if not cases:
            raise UsageError(
                f"the domain {' '.join(space.domain.clauses)} has no valid case of at most {LARGEST_CASE:,} elements"
            )
        try:
            faults = self._find_faults(space, cases, wanted)
        except BrokenDevice as error:
            # What was found while the card worked still stands.
            self._tally.undecided[str(error)] += 1
            faults = self._unshrunk_faults()
        return account.write_up(self._job, self._settings, space, loaded, self._tally, faults)

    def _find_faults(self, space: Space, cases: list[Case], wanted: int) -> list[Fault]:
        finished = self._explore(cases, generate(space, self._settings.seed, self._settings.case_size), wanted)
        if self._job.case is None and not self._settings.exit_first:
            faults = Triage(space, lambda case: self._child.run(Request(case))).faults(self._tally.sightings)
        else:
            faults = self._unshrunk_faults()
        if finished and self._job.case is None and self._tally.accepted:
            faults += self._missing_refusals(space)
        return faults

    def _unshrunk_faults(self) -> list[Fault]:
        firsts = [(next(iter(seen)), seen) for seen in self._tally.sightings.values()]
        faults = [Fault(seen[case], case, set(seen)) for case, seen in firsts]
        return sorted(faults, key=lambda fault: fault.symptom.severity)

    def _explore(self, edges: list[Case], drawn: Iterable[Case], wanted: int) -> bool:
        """Runs every edge case, then drawn ones until enough are judged. False if it had to stop early."""
        tally = self._tally
        most = len(edges) + max(_MOST_DRAWS * wanted, 1000) * (self._job.case is None)
        for case in itertools.islice(itertools.chain(edges, drawn), most):
            outcome = self._child.run(Request(case))
            tally.add(case, outcome)
            self._progress(min(tally.judged, wanted))
            if self._settings.exit_first and any(
                self._settings.fails_on(symptom.severity) for symptom in outcome.symptoms
            ):
                return False
            if (
                self._child.lost_seconds > 3 * max(self._settings.timeout, 10)
                or tally.undecided.total() >= _MOST_UNDECIDED
            ):
                return False
            if tally.attempts >= len(edges) and tally.judged >= wanted:
                break
        return True

    def _missing_refusals(self, space: Space) -> list[Fault]:
        """Each invalid input is made from a case that was taken, so that only the change can be refused."""
        base = next((case for case in self._tally.accepted if 0 not in case.axes.values()), None)
        if base is None or space.operator.cost(base.axes) > self._settings.case_size:
            return []
        outcomes = {label: self._child.run(Request(base, label)) for label in self._operator.invalid}
        missing = [
            label + "".join(f" ({symptom.message})" for symptom in outcome.symptoms)
            for label, outcome in outcomes.items()
            if outcome.status == "judged"
        ]
        message = f"no exception for an invalid input: {'; '.join(missing)}"
        return (
            [Fault(Symptom(kind="missing-refusal", severity="warning", message=message), base, {base})]
            if missing
            else []
        )


def run_check(job: Job, settings: Settings, server: ForkServer, progress: Callable[[int], None]) -> Check:
    start = time.monotonic()
    try:
        with contextlib.closing(open_child(job, settings, server)) as child:
            check = _Checker(job, settings, child, progress).run()
    except UsageError as error:
        check = account.without_cases(job, settings, "not_run", str(error))
        check.is_setup_error = True
    except (NotRunnable, BrokenDevice) as error:
        check = account.without_cases(
            job, settings, "not_run" if isinstance(error, NotRunnable) else "inconclusive", str(error)
        )
    check.seconds = round(time.monotonic() - start, 3)
    return check
