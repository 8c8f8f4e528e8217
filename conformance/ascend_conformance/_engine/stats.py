"""Counts what the cases of one check came to."""

from collections import Counter
from dataclasses import dataclass, field

from ascend_conformance._engine.axis_names import AxisNames
from ascend_conformance._engine.known_failures import KnownFailure, unmatched
from ascend_conformance._model.case import AxisValue, Case
from ascend_conformance._model.observation import MISSING_REFUSAL, Observation
from ascend_conformance._model.plan import Settings
from ascend_conformance._oracle.huawei_ratios import ErrorSums
from ascend_conformance._running.results import CaseResult, Evidence
from ascend_reports import DtypeCounts
from ascend_reports.internal import Signature
from ascend_sim.internal import Coverage

_MOST_REASONS = 5
# For each signature, and of those accepted, so that memory does not grow with the time spent fuzzing.
_MOST_CASES = 2500
# Cases are counted by the tenth of the tight bound that they use. One more bin has those that are past the bound.
BOUND_BINS = 10
_Observed = dict[Signature, dict[Case, Observation]]


@dataclass
class ScoreSums:
    """The sums of one score, for the implementation's answers and for the trivial ones."""

    implementation: float = 0.0
    baseline: float = 0.0
    cases: int = 0


@dataclass
class CheckStats:
    """All that a check has learnt so far."""

    settings: Settings
    known_failures: list[KnownFailure]
    ordinary_values: dict[str, str]  # the simplest recipe of each `values` axis

    # Cases, by what became of them.
    judged: int = 0
    trivial: int = 0  # zeros, or a copy of the input, would have passed
    too_wide: int = 0  # the bound was too wide to judge much of a result
    stopped: Counter[str] = field(default_factory=Counter)  # by the known failure that came before the comparison
    declined: Counter[str] = field(default_factory=Counter)  # by reason
    inconclusive: Counter[str] = field(default_factory=Counter)  # by reason
    without_results: int = 0  # invalid inputs and huge cases, which ran but have nothing to compare
    saved_cases_tried: int = 0
    saved_cases_skipped: int = 0

    # Failures, apart from the known ones.
    has_failed: bool = False  # whether one of them fails the check
    observed: _Observed = field(default_factory=dict)
    unlisted: Counter[Signature] = field(default_factory=Counter)  # the cases that `observed` had no room for

    # The inputs that were reached.
    accepted: list[Case] = field(default_factory=list)  # neither declined nor met with an exception
    passed: list[Case] = field(default_factory=list)  # judged, with nothing that fails a check, known or not
    axes: dict[str, Counter[AxisValue]] = field(default_factory=dict)
    largest: dict[str, int] = field(default_factory=dict)
    laws: Counter[str] = field(default_factory=Counter)
    dtypes: dict[str, DtypeCounts] = field(default_factory=dict)
    declined_choices: set[tuple[str, str]] = field(default_factory=set)  # as an axis and its value
    not_checked: set[str] = field(default_factory=set)

    # The results that were compared.
    elements: int = 0
    unjudged_elements: int = 0
    # The same two for cases with ordinary values, in which a useful bound judges nearly everything.
    ordinary_elements: int = 0
    ordinary_unjudged_elements: int = 0
    omitted: Counter[str] = field(default_factory=Counter)  # cases, by the optional result that was not returned
    returned: set[str] = field(default_factory=set)  # the results that at least one case returned
    axis_names: AxisNames = field(default_factory=AxisNames)
    bound_used: float | None = None
    bound_shares: Counter[int] = field(default_factory=Counter)
    errors: dict[tuple[str, str], ErrorSums] = field(default_factory=dict)  # by result and dtype
    scores: dict[str, ScoreSums] = field(default_factory=dict)

    # What the simulator saw.
    launches: int = 0
    without_launch: int = 0  # of the judged cases
    coverage: Coverage = field(default_factory=Coverage)
    compiled: dict[str, bool] = field(default_factory=dict)
    on_chip_bytes: dict[str, int] = field(default_factory=dict)

    def add(self, case: Case, result: CaseResult, counts: bool = True) -> None:
        """Records one result. With `counts=False`, its failures are reported but it does not count towards --cases."""
        new = unmatched(self.known_failures, case, result.observations)
        for observation in new:
            self.has_failed |= self.settings.fails_on(observation.severity)
            if not _remember(self.observed, case, observation):
                self.unlisted[observation.signature] += 1
        self._add_known_failures(case, result)
        self._add_failing_dtype(case, result, new)
        if result.evidence:
            self._add_evidence(result.evidence)
        self.launches += result.launches
        self.not_checked.update(result.not_checked)
        if result.status == "inconclusive":
            _count_reason(self.inconclusive, result.reason)
        elif result.status == "not_sampled":
            self.not_checked.add(result.reason)
        elif result.status == "declined":
            if not case.invalid:
                _count_reason(self.declined, result.reason)
            self.declined_choices.update((name, value) for name, value in case.axes.items() if isinstance(value, str))
        elif case.invalid or result.status == "sampled":
            self.without_results += 1
        elif result.has_run:
            self._add_run(case, result, new, counts)

    def _add_known_failures(self, case: Case, result: CaseResult) -> None:
        for known_failure in self.known_failures:
            is_relevant = not case.invalid or MISSING_REFUSAL in known_failure.entry.kinds
            if is_relevant and result.has_run and case.axes in known_failure.region:
                known_failure.cases += 1
            covered = [observation for observation in result.observations if known_failure.covers(case, observation)]
            if covered:
                known_failure.failing += 1
            for observation in covered:
                _remember(known_failure.observed, case, observation)

    def _add_failing_dtype(self, case: Case, result: CaseResult, new: list[Observation]) -> None:
        failing = [observation for observation in result.observations if self.settings.fails_on(observation.severity)]
        if any(observation in new for observation in failing):
            self._counts_of_dtype(case).failing += 1
        if any(observation not in new for observation in failing):
            self._counts_of_dtype(case).excused += 1

    def _add_evidence(self, evidence: Evidence) -> None:
        self.coverage.merge(evidence.coverage)
        self.not_checked.update(evidence.not_checked)
        for specialisation, was_compiled in evidence.compiled.items():
            self.compiled[specialisation] = was_compiled or self.compiled.get(specialisation, False)
        for kernel, size in evidence.on_chip_bytes.items():
            self.on_chip_bytes[kernel] = max(size, self.on_chip_bytes.get(kernel, 0))

    def _add_run(self, case: Case, result: CaseResult, new: list[Observation], counts: bool) -> None:
        """Counts a case as judged only if it failed, or if its results were compared under a useful bound."""
        comparison = result.comparison
        self.axis_names.add(case, comparison.shapes)
        has_failed = any(observation.is_error for observation in new)
        if not has_failed and not comparison.was_compared:
            self.stopped[self._entry_that_stopped(case, result)] += 1
            return
        is_judged = has_failed or not comparison.is_bound_too_wide
        for name, size in case.axes.items():
            if is_judged and isinstance(size, int):
                self.largest[name] = max(size, self.largest.get(name, 0))
        if not counts:
            return
        self.elements += comparison.elements
        self.unjudged_elements += comparison.unjudged_elements
        if all(case.axes.get(name, recipe) == recipe for name, recipe in self.ordinary_values.items()):
            self.ordinary_elements += comparison.elements
            self.ordinary_unjudged_elements += comparison.unjudged_elements
        has_raised = any(observation.kind == "exception" for observation in result.observations)
        if not has_raised and len(self.accepted) < _MOST_CASES:
            self.accepted.append(case)
        if is_judged:
            self._count_case(case, result)
            self._add_accuracy(case, result)
        else:
            self.too_wide += 1

    def _entry_that_stopped(self, case: Case, result: CaseResult) -> str:
        """Gives the place of the known failure that kept a case's results from being compared."""
        last_error = [observation for observation in result.observations if observation.is_error][-1]
        return next(each.entry.place for each in self.known_failures if each.covers(case, last_error))

    def _counts_of_dtype(self, case: Case) -> DtypeCounts:
        # An operator without this axis has one dtype for each tensor.
        return self.dtypes.setdefault(str(case.axes.get("dtype", "fixed dtypes")), DtypeCounts())

    def _count_case(self, case: Case, result: CaseResult) -> None:
        dtype_counts = self._counts_of_dtype(case)
        if result.status == "trivial":
            self.trivial += 1
        else:
            self.judged += 1
            dtype_counts.cases += 1
            is_clean = not any(self.settings.fails_on(observation.severity) for observation in result.observations)
            if is_clean and len(self.passed) < _MOST_CASES:
                self.passed.append(case)
            if result.comparison.was_compared and not result.launches:
                self.without_launch += 1
        self.omitted.update(result.comparison.omitted)
        self.returned |= result.comparison.shapes.keys() - result.comparison.omitted
        for name, value in case.axes.items():
            self.axes.setdefault(name, Counter())[value] += 1
        if result.law_was_tried:
            self.laws[str(case.axes["law"])] += 1

    def _add_accuracy(self, case: Case, result: CaseResult) -> None:
        comparison = result.comparison
        for name, (score, baseline) in comparison.scores.items():
            sums = self.scores.setdefault(name, ScoreSums())
            sums.implementation += score
            sums.baseline += baseline
            sums.cases += 1
        for name, errors in comparison.errors.items():
            key = (name, str(case.axes.get("dtype", errors.dtype)))
            self.errors[key] = self.errors[key] + errors if key in self.errors else errors
        share = comparison.bound_used
        if share is None:
            return
        self.bound_used = max(self.bound_used or 0.0, share)
        dtype_counts = self._counts_of_dtype(case)
        dtype_counts.bound_used = max(dtype_counts.bound_used or 0.0, share)
        if result.status == "judged":
            self.bound_shares[_bin_of(share)] += 1


def _remember(observed: _Observed, case: Case, observation: Observation) -> bool:
    """Keeps an observation under its signature. Gives False if there is no room left for it."""
    seen = observed.setdefault(observation.signature, {})
    if len(seen) >= _MOST_CASES:
        return False
    seen.setdefault(case, observation)
    return True


def _count_reason(reasons: Counter[str], reason: str) -> None:
    is_listed = reason in reasons or len(reasons) < _MOST_REASONS
    reasons[reason if is_listed else "other reasons"] += 1


def _bin_of(share: float) -> int:
    if share > 1:
        return BOUND_BINS
    return min(int(share * BOUND_BINS), BOUND_BINS - 1)
