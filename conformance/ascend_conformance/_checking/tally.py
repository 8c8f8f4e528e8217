"""Counts what the cases of one check came to."""

from collections import Counter
from dataclasses import dataclass, field

from ascend_conformance._cases.case import Case
from ascend_conformance._child.protocol import Outcome
from ascend_conformance._judging.precision import Errors
from ascend_conformance._judging.symptom import Symptom, SymptomKey
from ascend_sim._coverage import Coverage

_MOST_REASONS = 5


@dataclass
class Tally:
    judged: int = 0
    trivial: int = 0
    launches: int = 0
    declined: Counter[str] = field(default_factory=Counter)
    undecided: Counter[str] = field(default_factory=Counter)
    bound_used: float | None = None
    omitted: set[str] = field(default_factory=set)
    sightings: dict[SymptomKey, dict[Case, Symptom]] = field(default_factory=dict)
    accepted: list[Case] = field(default_factory=list)  # neither declined nor met with an exception
    coverage: Coverage = field(default_factory=Coverage)
    not_checked: set[str] = field(default_factory=set)
    errors: dict[tuple[str, str], Errors] = field(default_factory=dict)  # by result and dtype
    scores: dict[str, tuple[float, float, int]] = field(default_factory=dict)  # two sums, and their cases
    laws: Counter[str] = field(default_factory=Counter)
    compiled: dict[str, bool] = field(default_factory=dict)

    @property
    def attempts(self) -> int:
        return self.judged + self.trivial + self.declined.total() + self.undecided.total()

    def add(self, case: Case, outcome: Outcome) -> None:
        self.judged += outcome.status == "judged"
        self.trivial += outcome.status == "trivial"
        self.launches += outcome.launches
        self.omitted.update(outcome.omitted)
        if outcome.status in ("declined", "undecided"):
            reasons = self.declined if outcome.status == "declined" else self.undecided
            reasons[
                outcome.reason if outcome.reason in reasons or len(reasons) < _MOST_REASONS else "other reasons"
            ] += 1
        elif not any(symptom.kind == "exception" for symptom in outcome.symptoms):
            self.accepted.append(case)
        for name, (score, baseline) in outcome.scores.items():
            sums = self.scores.get(name, (0, 0, 0))
            self.scores[name] = sums[0] + score, sums[1] + baseline, sums[2] + 1
        if outcome.law_was_tried:
            self.laws[str(case.axes["law"])] += 1
        for name, errors in outcome.errors.items():
            key = name, str(case.axes["dtype"])
            self.errors[key] = self.errors[key] + errors if key in self.errors else errors
        if outcome.bound_used is not None:
            self.bound_used = max(self.bound_used or 0.0, outcome.bound_used)
        for symptom in outcome.symptoms:
            self.sightings.setdefault(symptom.key, {}).setdefault(case, symptom)
        if evidence := outcome.evidence:
            self.coverage.merge(evidence.coverage)
            self.not_checked.update(evidence.not_checked)
            self.compiled.update({key: done for key, done in evidence.compiled.items() if not self.compiled.get(key)})
