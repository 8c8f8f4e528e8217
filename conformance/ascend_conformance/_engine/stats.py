"""Counts what the cases of one check came to."""

from collections import Counter
from dataclasses import dataclass, field

from ascend_conformance._engine.known_failures import KnownFailure, unmatched
from ascend_conformance._model.case import AxisValue, Case
from ascend_conformance._model.observation import Observation, Signature
from ascend_conformance._model.plan import Settings
from ascend_conformance._oracle.huawei_ratios import ErrorSums
from ascend_conformance._sandbox.protocol import CaseResult
from ascend_reports import DtypeCounts
from ascend_sim import Coverage

_MOST_REASONS = 5
# Of each symptom, and of those accepted, so that memory does not grow with the time spent fuzzing.
_MOST_CASES = 2500


@dataclass
class CheckStats:
    settings: Settings
    known_failures: list[KnownFailure]
    ordinary_values: dict[str, str]  # the simplest recipe of each `values` axis
    judged: int = 0
    trivial: int = 0
    kept: int = 0
    skipped_kept: int = 0
    launches: int = 0
    without_launch: int = 0  # of the judged cases
    elements: int = 0
    unjudged_elements: int = 0
    # The same two for cases with ordinary values, in which a useful bound judges nearly everything.
    ordinary_elements: int = 0
    ordinary_unjudged_elements: int = 0
    too_wide: int = 0  # cases in which the bound was too wide to judge much of a result
    stopped: Counter[str] = field(default_factory=Counter)  # cases, by the known failure that kept them from the judge
    largest: dict[str, int] = field(default_factory=dict)
    declined: Counter[str] = field(default_factory=Counter)
    inconclusive: Counter[str] = field(default_factory=Counter)
    bound_shares: Counter[int] = field(default_factory=Counter)
    bound_used: float | None = None
    omitted: Counter[str] = field(default_factory=Counter)
    declined_choices: set[tuple[str, str]] = field(default_factory=set)
    observed: dict[Signature, dict[Case, Observation]] = field(default_factory=dict)
    unlisted: Counter[Signature] = field(default_factory=Counter)
    accepted: list[Case] = field(default_factory=list)  # neither declined nor met with an exception
    coverage: Coverage = field(default_factory=Coverage)
    not_checked: set[str] = field(default_factory=set)
    errors: dict[tuple[str, str], ErrorSums] = field(default_factory=dict)  # by result and dtype
    scores: dict[str, tuple[float, float, int]] = field(default_factory=dict)  # two sums, and their cases
    laws: Counter[str] = field(default_factory=Counter)
    dtypes: dict[str, DtypeCounts] = field(default_factory=dict)
    axes: dict[str, Counter[AxisValue]] = field(default_factory=dict)
    compiled: dict[str, bool] = field(default_factory=dict)
    on_chip_bytes: dict[str, int] = field(default_factory=dict)

    @property
    def has_failed(self) -> bool:
        return any(self.settings.fails_on(next(iter(seen.values())).severity) for seen in self.observed.values())

    def add(self, case: Case, outcome: CaseResult, counts: bool = True) -> None:
        """A case that does not count can still fail, and leaves the cases that a seed gives as they are."""
        own = unmatched(self.known_failures, case, outcome.observations)
        for observation in own:
            self._sight(self.observed, case, observation)
        for known_failure in self.known_failures:
            covered = [observation for observation in outcome.observations if known_failure.covers(case, observation)]
            is_relevant = not case.invalid or "missing-refusal" in known_failure.known.kinds
            known_failure.cases += (
                is_relevant and outcome.status in ("judged", "trivial") and case.axes in known_failure.region
            )
            known_failure.failing += bool(covered)
            for observation in covered:
                self._sight(known_failure.observed, case, observation)
        if evidence := outcome.evidence:
            self.coverage.merge(evidence.coverage)
            self.not_checked.update(evidence.not_checked)
            self.compiled.update({key: done for key, done in evidence.compiled.items() if not self.compiled.get(key)})
            self.on_chip_bytes |= {
                n: max(size, self.on_chip_bytes.get(n, 0)) for n, size in evidence.on_chip_bytes.items()
            }
        self.launches += outcome.launches
        self.not_checked.update(outcome.not_checked)
        if outcome.status == "inconclusive" or (outcome.status == "declined" and not case.invalid):
            reasons = self.declined if outcome.status == "declined" else self.inconclusive
            is_listed = outcome.reason in reasons or len(reasons) < _MOST_REASONS
            reasons[outcome.reason if is_listed else "other reasons"] += 1
        if outcome.status == "declined":
            self.declined_choices.update((name, value) for name, value in case.axes.items() if isinstance(value, str))
        if outcome.status in ("judged", "trivial") and not case.invalid:
            self._note_run(case, outcome, own, counts)
        if failing := [
            observation for observation in outcome.observations if self.settings.fails_on(observation.severity)
        ]:
            self._counts_of(case).failing += any(observation in own for observation in failing)
            self._counts_of(case).excused += any(observation not in own for observation in failing)

    def _note_run(self, case: Case, outcome: CaseResult, own: list[Observation], counts: bool) -> None:
        """Counts a case as judged only if it failed, or if its results were compared under a useful bound."""
        has_failed = any(observation.severity == "error" for observation in own)
        if not has_failed and not outcome.was_compared:
            self.stopped[self._entry_that_stopped(case, outcome)] += 1
            return
        for name, size in case.axes.items():
            if isinstance(size, int) and (has_failed or not outcome.is_bound_too_wide):
                self.largest[name] = max(size, self.largest.get(name, 0))
        if not counts:
            return
        self.elements += outcome.elements
        self.unjudged_elements += outcome.unjudged_elements
        if all(case.axes.get(name, recipe) == recipe for name, recipe in self.ordinary_values.items()):
            self.ordinary_elements += outcome.elements
            self.ordinary_unjudged_elements += outcome.unjudged_elements
        if len(self.accepted) < _MOST_CASES and not any(
            observation.kind == "exception" for observation in outcome.observations
        ):
            self.accepted.append(case)
        if outcome.is_bound_too_wide and not has_failed:
            self.too_wide += 1
        else:
            self._count(case, outcome)

    def _entry_that_stopped(self, case: Case, outcome: CaseResult) -> str:
        errors = [observation for observation in outcome.observations if observation.severity == "error"]
        return next(
            known_failure.known.place for known_failure in self.known_failures if known_failure.covers(case, errors[-1])
        )

    def _counts_of(self, case: Case) -> DtypeCounts:
        # The operators that have no dtype work on masks.
        return self.dtypes.setdefault(str(case.axes.get("dtype", "bool")), DtypeCounts())

    def _sight(self, observed: dict[Signature, dict[Case, Observation]], case: Case, observation: Observation) -> None:
        if len(seen := observed.setdefault(observation.key, {})) < _MOST_CASES:
            seen.setdefault(case, observation)
        elif observed is self.observed:
            self.unlisted[observation.key] += 1

    def _count(self, case: Case, outcome: CaseResult) -> None:
        self.judged += outcome.status == "judged"
        self.trivial += outcome.status == "trivial"
        self.without_launch += outcome.status == "judged" and outcome.was_compared and not outcome.launches
        self.omitted.update(outcome.omitted)
        for name, value in case.axes.items():
            self.axes.setdefault(name, Counter())[value] += 1
        for name, (score, baseline) in outcome.scores.items():
            sums = self.scores.get(name, (0, 0, 0))
            self.scores[name] = sums[0] + score, sums[1] + baseline, sums[2] + 1
        if outcome.law_was_tried:
            self.laws[str(case.axes["law"])] += 1
        for name, errors in outcome.errors.items():
            key = name, str(case.axes["dtype"])
            self.errors[key] = self.errors[key] + errors if key in self.errors else errors
        counts = self._counts_of(case)
        counts.cases += outcome.status == "judged"
        if (share := outcome.bound_used) is not None:
            self.bound_used = max(self.bound_used or 0.0, share)
            counts.bound_used = max(counts.bound_used or 0.0, share)
            self.bound_shares[10 if share > 1 else min(int(share * 10), 9)] += outcome.status == "judged"
