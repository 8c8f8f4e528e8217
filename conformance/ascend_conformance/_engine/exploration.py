"""Chooses the cases of a check, and when to stop."""

import contextlib
import functools
import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ascend_conformance._engine.known_failures import known_at
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._errors import UsageError
from ascend_conformance._generation.octaves import octave_cases
from ascend_conformance._generation.sampling import generate, steer
from ascend_conformance._generation.space import LARGEST_CASE, Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import missing_refusal
from ascend_conformance._model.plan import Job
from ascend_conformance._options import PROFILES
from ascend_conformance._sandbox.client import Sandbox
from ascend_conformance._sandbox.protocol import CaseResult, Request
from ascend_sim import Coverage

# Draws for each case that is wanted: enough for an implementation that takes one case in twenty.
_MOST_DRAWS = 20
_MOST_INCONCLUSIVE = 50
_MOST_RESTARTS = 20
# Cases that run but cannot be judged, for each case that is wanted. They cost more than declined ones.
_MOST_UNJUDGED = 4
# An octave that no edge case reaches may cost this many drawn cases.
_OCTAVE_COST = 32
# Of a fuzzed check's time, once there is something to shrink.
_SHARE_FOR_EXPLORING = 0.8
# Fuzzing takes its batches of cases at these multiples of the profile's size, in turn.
_FUZZED_SIZES = 1, 1, 4, 1, 16


class _Stop(Exception):
    pass


class Exploration:
    def __init__(
        self, job: Job, space: Space, child: Sandbox, stats: CheckStats, after_case: Callable[[], None]
    ) -> None:
        self._job, self._space, self._child, self._stats, self._after_case = job, space, child, stats, after_case
        self._settings = settings = stats.settings
        self._wanted = job.cases or settings.cases
        self._seed = f"{settings.seed}.{job.part}" if job.part else str(settings.seed)
        self._budget = space.budget(settings.case_size)
        self._start = time.monotonic()
        self._line_counts: Counter[object] = Counter()

    def run(self) -> None:
        job, space = self._job, self._space
        if job.case is not None:
            with contextlib.suppress(_Stop):
                self._try(space.completed(job.case))
            return
        edges = space.edge_cases(PROFILES[self._settings.profile].has_models)
        if not edges:
            clauses = " ".join(space.domain.clauses)
            raise UsageError(f"the domain {clauses} has no valid case of at most {LARGEST_CASE:,} elements")
        with contextlib.suppress(_Stop):
            self._try_kept()
            if job.part == 0:
                self._try_all(
                    (case for known_failure in self._stats.known_failures for case in known_failure.probes(space)),
                    counts=False,
                )
                self._try_fixed_cases(edges)
            if job.seconds is None:
                self._draw(len(edges))
            else:
                self._fuzz()
        if job.part == 0:
            self._try_invalid()

    def _must_give_up(self) -> bool:
        stats = self._stats
        is_stuck = (
            self._child.lost_seconds > self._most_lost_seconds or stats.inconclusive.total() >= _MOST_INCONCLUSIVE
        )
        return is_stuck or (self._settings.exit_first and stats.has_failed)

    @property
    def _most_lost_seconds(self) -> float:
        """The time that crashes, hangs and restarts may take. On a card, one restart alone takes seconds."""
        return 3 * max(self._settings.timeout, 10) + _MOST_RESTARTS * self._child.load_seconds

    def _is_out_of_time(self) -> bool:
        share = _SHARE_FOR_EXPLORING if self._stats.observed else 1
        return self._job.seconds is not None and time.monotonic() - self._start > share * self._job.seconds

    def _try(self, case: Case, counts: bool = True) -> CaseResult | None:
        if self._child.lost_seconds > self._most_lost_seconds / 4:
            # A known crash or hang must not use up the time that the rest of the inputs need.
            for known_failure in (
                each for each in self._stats.known_failures if each.kills_the_child and case.axes in each.region
            ):
                self._stats.not_checked.add(f"most of the region of {known_failure.known.place}, where the child dies")
                return None
        outcome = self._child.run(Request(case, known=known_at(self._stats.known_failures, case)))
        self._stats.add(case, outcome, counts)
        self._after_case()
        if self._must_give_up() or (counts and self._is_out_of_time()):
            raise _Stop
        return outcome

    def _try_all(self, cases: Iterable[Case], counts: bool = True) -> None:
        for case in cases:
            self._try(case, counts)

    def _try_kept(self) -> None:
        is_first_part = self._job.part == 0
        for case in self._job.kept:
            # Invalid inputs are made again at the end.
            if case.invalid:
                continue
            if case in self._space:
                self._stats.kept += is_first_part
                self._try(self._space.completed(case), counts=False)
            else:
                self._stats.skipped_kept += is_first_part

    def _try_fixed_cases(self, edges: list[Case]) -> None:
        """Tries the edge cases and the octaves. Ordinary inputs come first, since a run may stop at its first error."""
        plain, *awkward = edges
        octaves = octave_cases(self._space, edges, _OCTAVE_COST * self._settings.case_size)
        left = deque([plain, *octaves, *awkward])
        try:
            while left:
                case = left.popleft()
                # Octaves do not count towards the wanted number, so that they take the place of no drawn case.
                self._try(case, counts=case in edges)
                if self._is_out_of_time():
                    raise _Stop
        finally:
            if left and self._is_out_of_time():
                self._stats.not_checked.add(f"{len(left)} edge cases, for lack of time")

    def _draw(self, edges: int) -> None:
        drawn = generate(self._space, self._seed, self._budget)
        for case in itertools.islice(drawn, edges + max(_MOST_DRAWS * self._wanted, 1000)):
            unjudged = self._stats.stopped.total() + self._stats.too_wide
            if self._stats.judged >= self._wanted or unjudged > edges + _MOST_UNJUDGED * max(self._wanted, 25):
                return
            self._try(case)

    def _fuzz(self) -> None:
        for batch in itertools.count():
            factor = _FUZZED_SIZES[(self._job.part + batch) % len(_FUZZED_SIZES)]
            budget = max(factor * self._settings.case_size, self._budget)
            attempt = functools.partial(self._scores, line_counts=self._line_counts.copy())
            steer(self._space, f"{self._seed}/fuzz/{batch}", budget, attempt)
            if self._is_out_of_time():
                return

    def _scores(self, case: Case, line_counts: Counter[object]) -> dict[str, float]:
        """Kernel code counts for more, the fewer cases had run it before this batch."""
        if self._stats.judged >= self._wanted:
            raise _Stop
        outcome = self._try(case)
        if outcome is None:
            return {}
        coverage = outcome.evidence.coverage if outcome.evidence else Coverage()
        ran = [*coverage.lines_run(), *coverage.branches_taken()]
        self._line_counts.update(ran)
        # A case that is already a finding leads to no new one.
        if outcome.observations:
            return {}
        return {"bound": outcome.bound_used or 0.0, "coverage": sum(1 / (1 + line_counts[place]) for place in ran)}

    def _base_for_invalid(self) -> Case | None:
        """Chooses the first accepted case of an ordinary cost, or else the cheapest."""
        cost = self._space.operator.cost
        filled = [case for case in self._stats.accepted if 0 not in case.axes.values()]
        return min(filled, key=lambda case: max(cost(case.axes), self._settings.case_size), default=None)

    def _try_invalid(self) -> None:
        """Tries the invalid inputs. Each is made from a case that was taken, so that only the change can be refused."""
        labels = self._space.operator.invalid
        if not labels or (self._settings.exit_first and self._stats.has_failed):
            return
        base = self._base_for_invalid()
        if self._must_give_up():
            self._stats.not_checked.add("invalid inputs: the check was cut short")
        elif base is None:
            self._stats.not_checked.add("invalid inputs: they are made from a judged case with no empty tensor")
        else:
            for label in labels:
                self._try_refusal(replace(base, invalid=label))

    def _try_refusal(self, case: Case) -> None:
        outcome = self._child.run(Request(case))
        if outcome.status != "judged":
            self._stats.not_checked.add(f"the refusal of {case.invalid}: {outcome.reason}")
            return
        said = "".join(
            f" ({observation.message})" for observation in outcome.observations if observation.kind != "missing-refusal"
        )
        observations = [missing_refusal(f"{case.invalid}{said}")] if outcome.observations else []
        self._stats.add(case, CaseResult(observations=observations), counts=False)
