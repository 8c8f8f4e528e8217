"""Counts what the cases of one check came to."""

from collections import Counter
from dataclasses import dataclass, field

from ascend_conformance._cases.case import AxisValue, Case
from ascend_conformance._checking.excuses import Excuse, unexcused
from ascend_conformance._child.protocol import Outcome
from ascend_conformance._judging.precision import Errors
from ascend_conformance._judging.symptom import Symptom, SymptomKey
from ascend_conformance._plan import Settings
from ascend_reports._results import DtypeCounts
from ascend_sim._coverage import Coverage

_MOST_REASONS = 5
# Of each symptom, and of those accepted, so that memory does not grow with the time spent fuzzing.
_MOST_CASES = 2500


@dataclass
class Tally:
    settings: Settings
    excuses: list[Excuse]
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
    undecided: Counter[str] = field(default_factory=Counter)
    bound_shares: Counter[int] = field(default_factory=Counter)
    bound_used: float | None = None
    omitted: Counter[str] = field(default_factory=Counter)
    declined_choices: set[tuple[str, str]] = field(default_factory=set)
    sightings: dict[SymptomKey, dict[Case, Symptom]] = field(default_factory=dict)
    unlisted: Counter[SymptomKey] = field(default_factory=Counter)
    accepted: list[Case] = field(default_factory=list)  # neither declined nor met with an exception
    coverage: Coverage = field(default_factory=Coverage)
    not_checked: set[str] = field(default_factory=set)
    errors: dict[tuple[str, str], Errors] = field(default_factory=dict)  # by result and dtype
    scores: dict[str, tuple[float, float, int]] = field(default_factory=dict)  # two sums, and their cases
    laws: Counter[str] = field(default_factory=Counter)
    dtypes: dict[str, DtypeCounts] = field(default_factory=dict)
    axes: dict[str, Counter[AxisValue]] = field(default_factory=dict)
    compiled: dict[str, bool] = field(default_factory=dict)
    on_chip_bytes: dict[str, int] = field(default_factory=dict)

    @property
    def has_failed(self) -> bool:
        return any(self.settings.fails_on(next(iter(seen.values())).severity) for seen in self.sightings.values())

    def add(self, case: Case, outcome: Outcome, counts: bool = True) -> None:
        """A case that does not count can still fail, and leaves the cases that a seed gives as they are."""
        own = unexcused(self.excuses, case, outcome.symptoms)
        for symptom in own:
            self._sight(self.sightings, case, symptom)
        for excuse in self.excuses:
            covered = [symptom for symptom in outcome.symptoms if excuse.covers(case, symptom)]
            is_relevant = not case.invalid or "missing-refusal" in excuse.known.kinds
            excuse.cases += is_relevant and outcome.status in ("judged", "trivial") and case.axes in excuse.region
            excuse.failing += bool(covered)
            for symptom in covered:
                self._sight(excuse.sightings, case, symptom)
        if evidence := outcome.evidence:
            self.coverage.merge(evidence.coverage)
            self.not_checked.update(evidence.not_checked)
            self.compiled.update({key: done for key, done in evidence.compiled.items() if not self.compiled.get(key)})
            self.on_chip_bytes |= {
                n: max(size, self.on_chip_bytes.get(n, 0)) for n, size in evidence.on_chip_bytes.items()
            }
        self.launches += outcome.launches
        self.not_checked.update(outcome.not_checked)
        if outcome.status == "undecided" or (outcome.status == "declined" and not case.invalid):
            reasons = self.declined if outcome.status == "declined" else self.undecided
            is_listed = outcome.reason in reasons or len(reasons) < _MOST_REASONS
            reasons[outcome.reason if is_listed else "other reasons"] += 1
        if outcome.status == "declined":
            self.declined_choices.update((name, value) for name, value in case.axes.items() if isinstance(value, str))
        if outcome.status in ("judged", "trivial") and not case.invalid:
            self._note_run(case, outcome, own, counts)
        if failing := [symptom for symptom in outcome.symptoms if self.settings.fails_on(symptom.severity)]:
            self._counts_of(case).failing += any(symptom in own for symptom in failing)
            self._counts_of(case).excused += any(symptom not in own for symptom in failing)

    def _note_run(self, case: Case, outcome: Outcome, own: list[Symptom], counts: bool) -> None:
        """Counts a case as judged only if it failed, or if its results were compared under a useful bound."""
        has_failed = any(symptom.severity == "error" for symptom in own)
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
        if len(self.accepted) < _MOST_CASES and not any(symptom.kind == "exception" for symptom in outcome.symptoms):
            self.accepted.append(case)
        if outcome.is_bound_too_wide and not has_failed:
            self.too_wide += 1
        else:
            self._count(case, outcome)

    def _entry_that_stopped(self, case: Case, outcome: Outcome) -> str:
        errors = [symptom for symptom in outcome.symptoms if symptom.severity == "error"]
        return next(excuse.known.place for excuse in self.excuses if excuse.covers(case, errors[-1]))

    def _counts_of(self, case: Case) -> DtypeCounts:
        # The operators that have no dtype work on masks.
        return self.dtypes.setdefault(str(case.axes.get("dtype", "bool")), DtypeCounts())

    def _sight(self, sightings: dict[SymptomKey, dict[Case, Symptom]], case: Case, symptom: Symptom) -> None:
        if len(seen := sightings.setdefault(symptom.key, {})) < _MOST_CASES:
            seen.setdefault(case, symptom)
        elif sightings is self.sightings:
            self.unlisted[symptom.key] += 1

    def _count(self, case: Case, outcome: Outcome) -> None:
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
