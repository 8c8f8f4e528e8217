"""Chooses the cases of a check, and when to stop."""

import contextlib
import functools
import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from ascend_conformance._engine.history import History
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._errors import UsageError
from ascend_conformance._generation.huge_cases import huge_case
from ascend_conformance._generation.octaves import octave_cases
from ascend_conformance._generation.sampling import generate, steer
from ascend_conformance._generation.space import LARGEST_CASE, Space
from ascend_conformance._generation.unmet_requests import missed_edge_cases, missed_zeros
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import MISSING_REFUSAL, Observation, missing_refusal
from ascend_conformance._model.plan import Job
from ascend_conformance._options import PROFILES
from ascend_conformance._running.results import CaseResult
from ascend_conformance._sandbox.client import Sandbox
from ascend_conformance._sandbox.lookahead import Lookahead
from ascend_conformance._sandbox.protocol import Request

# Draws for each case that is wanted: enough for an implementation that takes one case in twenty.
_MOST_DRAWS = 20
_FEWEST_DRAWS = 1000
_MOST_INCONCLUSIVE = 50
# Crashes and hangs may take the time of this many restarts, and of this many timeouts.
_MOST_RESTARTS = 20
_MOST_TIMEOUTS = 3
_SHORTEST_TIMEOUT = 10
# Of that time, known failures may take this share.
_SHARE_FOR_KNOWN_FAILURES = 0.25
# Cases that run but cannot be judged, for each case that is wanted. They cost more than declined ones.
_MOST_UNJUDGED = 4
_FEWEST_UNJUDGED = 100
# An octave that no edge case reaches may cost this many drawn cases.
_OCTAVE_COST = 32
# Of a fuzzed check's time, once there is something to shrink.
_SHARE_FOR_EXPLORING = 0.8
# Fuzzing takes its batches of cases at these multiples of the profile's size, in turn.
_FUZZED_SIZES = 1, 1, 4, 1, 16
# The first case that passes is run again with each option changed, and then one case in this many.
_CASES_BETWEEN_OPTION_CHANGES = 250
# Cases in their order, each with its result if it has already run.
_Coming = Iterator[tuple[Case, CaseResult | None]]


class _Stop(Exception):
    """No more valid cases are to be tried."""


class Exploration:
    """Runs the cases of one check in order: saved, known, edge, huge, drawn and invalid ones."""

    def __init__(
        self,
        job: Job,
        space: Space,
        sandbox: Sandbox,
        lookahead: Lookahead,
        history: History,
        stats: CheckStats,
        after_case: Callable[[], None],
    ) -> None:
        self._job = job
        self._space = space
        self._sandbox = sandbox
        self._lookahead = lookahead
        self._history = history
        self._stats = stats
        self._after_case = after_case
        settings = stats.settings
        self._settings = settings
        self._wanted = job.cases or settings.cases
        self._seed = f"{settings.seed}.{job.part}" if job.part else str(settings.seed)
        self._budget = space.budget(settings.case_size)
        self._start = time.monotonic()
        self._line_counts: Counter[object] = Counter()
        self._options_changed_at: int | None = None  # as a count of judged cases

    def run(self) -> None:
        job = self._job
        space = self._space
        if job.case is not None:
            with contextlib.suppress(_Stop):
                self._replay(space.completed(job.case))
            return
        edges = space.edge_cases(PROFILES[self._settings.profile].has_models)
        if not edges:
            clauses = " ".join(space.domain.clauses)
            raise UsageError(f"the domain {clauses} has no valid case of at most {LARGEST_CASE:,} elements")
        self._stats.not_checked.update(missed_edge_cases(space, edges), missed_zeros(space))
        with contextlib.suppress(_Stop), contextlib.closing(self._lookahead):
            self._try_saved_cases()
            if job.part == 0:
                self._try_known_failures()
            waiting = deque(self._fixed_cases(edges))
            coming = self._coming_cases(waiting, len(edges))
            self._try_fixed_cases(waiting, coming, edges)
            if job.part == 0:
                self._try_huge_case()
            if job.seconds is None:
                self._try_drawn_cases(coming, len(edges))
            else:
                self._fuzz()
        if job.part == 0:
            self._try_invalid()

    def _replay(self, case: Case) -> None:
        result = self._try(case)
        if result is not None and result.status == "not_sampled":
            self._stats.inconclusive[result.reason] += 1

    def _must_give_up(self) -> bool:
        if self._sandbox.lost_seconds > self._most_lost_seconds:
            return True
        if self._stats.inconclusive.total() >= _MOST_INCONCLUSIVE:
            return True
        return self._settings.exit_first and self._stats.has_failed

    @property
    def _most_lost_seconds(self) -> float:
        """The time that crashes, hangs and restarts may take. On a card, one restart alone takes seconds."""
        timeout = max(self._settings.timeout, _SHORTEST_TIMEOUT)
        return _MOST_TIMEOUTS * timeout + _MOST_RESTARTS * self._sandbox.load_seconds

    def _is_out_of_time(self) -> bool:
        share = _SHARE_FOR_EXPLORING if self._stats.observed else 1
        return self._job.seconds is not None and time.monotonic() - self._start > share * self._job.seconds

    def _try(self, case: Case, counts: bool = True, result: CaseResult | None = None) -> CaseResult | None:
        """Runs and records one case, and raises `_Stop` if it is the last. Gives None if the case is skipped.

        A case that has already run on another core comes with its `result`.
        """
        if result is None and self._sandbox.lost_seconds > _SHARE_FOR_KNOWN_FAILURES * self._most_lost_seconds:
            # A known crash or hang must not use up the time that the rest of the inputs need.
            for known_failure in self._stats.known_failures:
                if known_failure.kills_process and case.axes in known_failure.region:
                    place = known_failure.entry.place
                    self._stats.not_checked.add(f"most cases that match {place}, because they crash or hang")
                    return None
        result = self._history.run(case, result)
        if case.invalid:
            result.observations = _as_missing_refusal(case, result.observations)
        self._record(case, result, counts)
        if counts and self._may_change_options(case, result):
            self._options_changed_at = self._stats.judged
            for changed, its_result in self._history.change_each_option(case):
                self._record(changed, its_result, counts=False)
        return result

    def _record(self, case: Case, result: CaseResult, counts: bool) -> None:
        self._stats.add(case, result, counts)
        self._after_case()
        if self._must_give_up() or (counts and self._is_out_of_time()):
            raise _Stop

    def _may_change_options(self, case: Case, result: CaseResult) -> bool:
        """Says whether it is time for the law of other options, and whether this case is fit to start from."""
        last = self._options_changed_at
        is_due = last is None or self._stats.judged >= last + _CASES_BETWEEN_OPTION_CHANGES
        if not is_due or self._job.case is not None or 0 in case.axes.values():
            return False
        if not result.has_passed or result.comparison.is_bound_too_wide:
            return False
        return self._history.is_wanted and self._space.operator.cost(case.axes) <= _OCTAVE_COST * self._budget

    def _try_known_failures(self) -> None:
        """Tries a few cases of each known failure, to see whether it still fails."""
        for known_failure in self._stats.known_failures:
            for case in known_failure.probes(self._space):
                self._try(case, counts=False)

    def _try_saved_cases(self) -> None:
        """Tries the cases that failed in earlier runs. Only the first part of a check counts them."""
        is_first_part = self._job.part == 0
        for case in self._job.kept:
            # Invalid inputs are made again at the end.
            if case.invalid:
                continue
            if case in self._space:
                if is_first_part:
                    self._stats.saved_cases_tried += 1
                self._try(self._space.completed(case), counts=False)
            elif is_first_part:
                self._stats.saved_cases_skipped += 1

    def _fixed_cases(self, edges: list[Case]) -> list[Case]:
        """Lists the edge cases and the octaves. Ordinary inputs come first, since a run may stop at its first error."""
        if self._job.part != 0:
            return []
        plainest, *other_edges = edges
        octaves = octave_cases(self._space, edges, _OCTAVE_COST * self._settings.case_size)
        return [plainest, *octaves, *other_edges]

    def _coming_cases(self, waiting: deque[Case], edges: int) -> _Coming:
        """Gives the fixed cases that are `waiting`, and then drawn cases. Other cores run them ahead of time."""
        cases: Iterable[Case] = list(waiting)
        if self._job.seconds is None:
            most_draws = edges + max(_MOST_DRAWS * self._wanted, _FEWEST_DRAWS)
            drawn = itertools.islice(generate(self._space, self._seed, self._budget), most_draws)
            cases = itertools.chain(cases, drawn)

        def still_needed() -> int:
            return max(len(waiting), self._wanted - self._stats.judged)

        return self._lookahead.over(map(self._history.request_for, cases), still_needed)

    def _try_fixed_cases(self, waiting: deque[Case], coming: _Coming, edges: list[Case]) -> None:
        """Tries the cases that are `waiting`, and takes each off that queue."""
        try:
            while waiting:
                case, result = next(coming)
                waiting.popleft()
                # Octaves do not count towards the wanted number, so that they take the place of no drawn case.
                self._try(case, counts=case in edges, result=result)
                if self._is_out_of_time():
                    raise _Stop
        finally:
            if waiting and self._is_out_of_time():
                self._stats.not_checked.add(f"{len(waiting)} edge cases, for lack of time")

    def _try_huge_case(self) -> None:
        """Tries a dense tensor past 2**31 elements. Only of Triton kernels can the simulator run a sample."""
        files = {location.file for location in self._stats.coverage.lines}
        is_triton = bool(files) and all(file.endswith(".py") for file in files)
        if is_triton and (case := huge_case(self._space)):
            self._try(case, counts=False)

    def _try_drawn_cases(self, coming: _Coming, edges: int) -> None:
        """Tries random cases until enough are judged, or too many could not be."""
        stats = self._stats
        most_unjudged = edges + max(_MOST_UNJUDGED * self._wanted, _FEWEST_UNJUDGED)
        while stats.judged < self._wanted and stats.stopped.total() + stats.too_wide <= most_unjudged:
            following = next(coming, None)
            if following is None:
                return
            case, result = following
            self._try(case, result=result)

    def _fuzz(self) -> None:
        """Tries batches of cases until the time is up, steering each batch towards high scores."""
        for batch in itertools.count():
            factor = _FUZZED_SIZES[(self._job.part + batch) % len(_FUZZED_SIZES)]
            budget = max(factor * self._settings.case_size, self._budget)
            attempt = functools.partial(self._scores, line_counts=self._line_counts.copy())
            steer(self._space, f"{self._seed}/fuzz/{batch}", budget, attempt)
            if self._is_out_of_time():
                return

    def _scores(self, case: Case, line_counts: Counter[object]) -> dict[str, float]:
        """Tries a case, and scores it for steering. Kernel code that few earlier cases ran scores higher."""
        if self._stats.judged >= self._wanted:
            raise _Stop
        result = self._try(case)
        if result is None:
            return {}
        ran: list[object] = []
        if result.evidence:
            ran += result.evidence.coverage.lines_run()
            ran += result.evidence.coverage.branches_taken()
        self._line_counts.update(ran)
        # A case that is already a finding leads to no new one.
        if result.observations:
            return {}
        rarity = sum(1 / (1 + line_counts[place]) for place in ran)
        return {"bound": result.comparison.bound_used or 0.0, "coverage": rarity}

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
        result = self._sandbox.run(Request(case))
        if result.status != "judged":
            self._stats.not_checked.add(f"the refusal of {case.invalid}: {result.reason}")
            return
        observations = _as_missing_refusal(case, result.observations)
        self._stats.add(case, CaseResult(observations=observations), counts=False)


def _as_missing_refusal(case: Case, observations: list[Observation]) -> list[Observation]:
    """Reports a crash or a hang on an invalid input as a missing refusal, since no valid call leads to it."""
    endings = [observation.message for observation in observations if observation.kind != MISSING_REFUSAL]
    if not endings:
        return observations
    return [missing_refusal(f"{case.invalid} ({'; '.join(endings)})")]
