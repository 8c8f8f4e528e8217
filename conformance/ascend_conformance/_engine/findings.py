"""Turns a check's failure groups into the findings that users see."""

import msgspec

from ascend_conformance._engine.grouping import FailureGroup, unshrunk_group
from ascend_conformance._engine.input_classes import input_class_of
from ascend_conformance._engine.known_entries import entry_for
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._engine.suggestion import suggest_domain
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import Observation, missing_refusal
from ascend_conformance._model.plan import Job
from ascend_reports import Comparison, Finding
from ascend_reports.internal import rank_of

# The digits that a heat map has for wrong elements.
_WRONG_LEVELS = "345"
# The heat map of a larger case is shown too if it scores this many times higher.
_MUCH_CLEARER = 4


def findings_of(job: Job, space: Space, stats: CheckStats, groups: list[FailureGroup], is_final: bool) -> list[Finding]:
    """Gives a finding for each group, and for each signature of each known failure, in the order of their rank."""
    findings = []
    unlisted = stats.unlisted.copy()
    for group in groups:
        finding = _finding(space, stats, group)
        finding.occurrences += unlisted.pop(group.observation.signature, 0)
        finding.known_entry = entry_for(job, space, group, _passed(stats))
        if is_final and group.observation.is_refusal:
            finding.suggestion = suggest_domain(space, group, stats.accepted)
        findings.append(finding)
    for known_failure in stats.known_failures:
        for seen in known_failure.observed.values():
            finding = _finding(space, stats, unshrunk_group(space, seen))
            finding.known = known_failure.entry.reason
            finding.link = known_failure.entry.link
            findings.append(finding)
    return sorted(findings, key=rank_of)


def _passed(stats: CheckStats) -> list[Case]:
    """Lists the accepted cases that showed no new error."""
    failed = {case for seen in stats.observed.values() for case, observation in seen.items() if observation.is_error}
    return [case for case in stats.accepted if case not in failed]


def _finding(space: Space, stats: CheckStats, group: FailureGroup) -> Finding:
    observation = group.observation
    return msgspec.structs.replace(
        observation.as_finding(),
        message=_message(stats, observation),
        also=list(dict.fromkeys(f"{other.kind}: {other.message}" for other in group.also)),
        occurrences=len(group.cases),
        case=msgspec.to_builtins(group.case),
        case_summary=space.operator.describe(group.case),
        trigger=_trigger_clauses(space, group) if group.is_shrunk else None,
        comparisons=[_with_axis_names(space, stats, each) for each in _comparisons(space, stats, group)],
        input_class=input_class_of(group),
    )


def _message(stats: CheckStats, observation: Observation) -> str:
    """Gives the observation's message. A missing refusal lists all the invalid inputs that were accepted."""
    alike = stats.observed.get(observation.signature, {}).values()
    if accepted := [name for each in alike for name in each.invalid_inputs]:
        return missing_refusal(*accepted).message
    return observation.message


def _trigger_clauses(space: Space, group: FailureGroup) -> list[str]:
    """Writes a trigger as clauses of the form AXIS=VALUE."""
    clauses = []
    for name, value in group.trigger.items():
        axis = space.operator.axis(name)
        if isinstance(axis, Choice):
            # Shrinking may end on any value of a family, so the first one names them all.
            clauses.append(f"{name}={axis.group_of(value)[0]}")
        else:
            clauses.append(f"{name}={value}")
    return clauses


def _with_axis_names(space: Space, stats: CheckStats, comparison: Comparison) -> Comparison:
    names = stats.axis_names.of(comparison.result, len(comparison.shape), space.domain)
    return msgspec.structs.replace(comparison, axis_names=names)


def _clarity(comparison: Comparison) -> int:
    """Scores a heat map. Higher means that the border between right and wrong elements is easier to see."""
    cells = "".join(comparison.cells)
    wrong = sum(cells.count(level) for level in _WRONG_LEVELS)
    return min(wrong, len(cells) - wrong) * len(cells)


def _comparisons(space: Space, stats: CheckStats, group: FailureGroup) -> list[Comparison]:
    """Gives the comparison of the smallest case, and that of another case if its heat map is much clearer."""
    smallest = group.observation.comparison
    if smallest is None:
        return []
    others = {}
    for case, observation in stats.observed.get(group.observation.signature, {}).items():
        if case in group.cases and observation.comparison:
            others[case] = observation.comparison
    clearest = max(others, key=lambda case: _clarity(others[case]), default=None)
    if clearest is None or _clarity(others[clearest]) <= _MUCH_CLEARER * _clarity(smallest):
        return [smallest]
    summary = space.operator.describe(clearest)
    return [smallest, msgspec.structs.replace(others[clearest], case_summary=summary, samples=[])]
