"""Chooses the cases of a check, and when to stop."""

import contextlib
import functools
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ascend_conformance._cases.case import Case
from ascend_conformance._cases.generation import generate, steer
from ascend_conformance._cases.space import LARGEST_CASE, Space
from ascend_conformance._checking.isolation import Isolated
from ascend_conformance._checking.tally import Tally
from ascend_conformance._child.protocol import Outcome, Request
from ascend_conformance._errors import UsageError
from ascend_conformance._judging.symptom import missing_refusal
from ascend_conformance._options import PROFILES
from ascend_conformance._plan import Job
from ascend_sim._coverage import Coverage

# Draws for each case that is wanted: enough for an implementation that takes one case in twenty.
_MOST_DRAWS = 20
_MOST_UNDECIDED = 50
# Of a fuzzed check's time, once there is something to shrink.
_SHARE_FOR_EXPLORING = 0.8
# Fuzzing takes its batches of cases at these multiples of the profile's size, in turn.
_FUZZED_SIZES = 1, 1, 4, 1, 16


class _Stop(Exception):
    pass


class Exploration:
    def __init__(self, job: Job, space: Space, child: Isolated, tally: Tally, after_case: Callable[[], None]) -> None:
        self._job, self._space, self._child, self._tally, self._after_case = job, space, child, tally, after_case
        self._settings = settings = tally.settings
        self._wanted = job.cases or settings.cases
        self._seed = f"{settings.seed}.{job.part}" if job.part else str(settings.seed)
        self._start = time.monotonic()
        self._line_counts: Counter[object] = Counter()

    def run(self) -> None:
        job, space = self._job, self._space
        if job.case is not None:
            with contextlib.suppress(_Stop):
                self._try(job.case)
            return
        edges = space.edge_cases(PROFILES[self._settings.profile].has_models)
        if not edges:
            clauses = " ".join(space.domain.clauses)
            raise UsageError(f"the domain {clauses} has no valid case of at most {LARGEST_CASE:,} elements")
        with contextlib.suppress(_Stop):
            for case in (case for case in job.kept if case in space and not case.invalid):
                self._tally.kept += job.part == 0
                self._try(case, counts=False)
            if job.part == 0:
                self._try_all((case for excuse in self._tally.excuses for case in excuse.probes(space)), counts=False)
                self._try_edges(edges)
            if job.seconds is None:
                self._draw(len(edges))
            else:
                self._fuzz()
        if job.part == 0 and not self._must_give_up():
            self._try_invalid()

    def _must_give_up(self) -> bool:
        tally = self._tally
        is_stuck = self._child.lost_seconds > self._most_lost_seconds or tally.undecided.total() >= _MOST_UNDECIDED
        return is_stuck or (self._settings.exit_first and tally.has_failed)

    @property
    def _most_lost_seconds(self) -> float:
        return 3 * max(self._settings.timeout, 10)

    def _is_out_of_time(self) -> bool:
        share = _SHARE_FOR_EXPLORING if self._tally.sightings else 1
        return self._job.seconds is not None and time.monotonic() - self._start > share * self._job.seconds

    def _try(self, case: Case, counts: bool = True) -> Outcome | None:
        if self._child.lost_seconds > self._most_lost_seconds / 4:
            # A known crash or hang must not use up the time that the rest of the inputs need.
            for excuse in (each for each in self._tally.excuses if each.kills_the_child and case.axes in each.region):
                self._tally.not_checked.add(f"most of the region of {excuse.known.place}, where the child dies")
                return None
        outcome = self._child.run(Request(case))
        self._tally.add(case, outcome, counts)
        self._after_case()
        if self._must_give_up() or (counts and self._is_out_of_time()):
            raise _Stop
        return outcome

    def _try_all(self, cases: Iterable[Case], counts: bool = True) -> None:
        for case in cases:
            self._try(case, counts)

    def _try_edges(self, edges: list[Case]) -> None:
        try:
            self._try_all(edges)
        finally:
            if self._is_out_of_time() and (left := len(edges) - self._tally.attempts) > 0:
                self._tally.not_checked.add(f"{left} edge cases, for lack of time")

    def _draw(self, edges: int) -> None:
        drawn = generate(self._space, self._seed, self._settings.case_size)
        for case in itertools.islice(drawn, edges + max(_MOST_DRAWS * self._wanted, 1000)):
            if self._tally.judged >= self._wanted:
                return
            self._try(case)

    def _fuzz(self) -> None:
        for batch in itertools.count():
            budget = _FUZZED_SIZES[(self._job.part + batch) % len(_FUZZED_SIZES)] * self._settings.case_size
            attempt = functools.partial(self._scores, line_counts=self._line_counts.copy())
            steer(self._space, f"{self._seed}/fuzz/{batch}", budget, attempt)
            if self._is_out_of_time():
                return

    def _scores(self, case: Case, line_counts: Counter[object]) -> dict[str, float]:
        """Kernel code counts for more, the fewer cases had run it before this batch."""
        if self._tally.judged >= self._wanted:
            raise _Stop
        outcome = self._try(case)
        if outcome is None:
            return {}
        coverage = outcome.evidence.coverage if outcome.evidence else Coverage()
        ran = [*coverage.lines_run(), *coverage.branches_taken()]
        self._line_counts.update(ran)
        # A case that is already a finding leads to no new one.
        if outcome.symptoms:
            return {}
        return {"bound": outcome.bound_used or 0.0, "coverage": sum(1 / (1 + line_counts[place]) for place in ran)}

    def _try_invalid(self) -> None:
        """Each invalid input is made from a case that was taken, so that only the change can be refused."""
        base = next((case for case in self._tally.accepted if 0 not in case.axes.values()), None)
        if base is not None and self._space.operator.cost(base.axes) <= self._settings.case_size:
            for case in (replace(base, invalid=label) for label in self._space.operator.invalid):
                if (outcome := self._child.run(Request(case))).status == "judged":
                    said = "".join(f" ({s.message})" for s in outcome.symptoms if s.kind != "missing-refusal")
                    symptoms = [missing_refusal(f"{case.invalid}{said}")] if outcome.symptoms else []
                    self._tally.add(case, Outcome(symptoms=symptoms), counts=False)
