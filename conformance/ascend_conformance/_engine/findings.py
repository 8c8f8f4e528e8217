"""Writes up a check's faults as findings."""

import linecache
from collections.abc import Iterator

import msgspec

from ascend_conformance._engine.grouping import FailureGroup, as_seen
from ascend_conformance._engine.known_failures import entry_for
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._engine.suggestion import suggest_domain
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.observation import NO_REFUSAL, missing_refusal
from ascend_conformance._model.plan import Job
from ascend_reports import Comparison, Excerpt, Finding

_CONTEXT_LINES = 3


def _excerpt(location: str) -> Excerpt:
    file, _, line = location.rpartition(":")
    first = max(1, int(line) - _CONTEXT_LINES)
    lines = linecache.getlines(file)[first - 1 : int(line) + _CONTEXT_LINES]
    return Excerpt(location, first, int(line), [text.rstrip() for text in lines])


def _trigger(space: Space, fault: FailureGroup) -> Iterator[str]:
    """A value is named by the first of its family, since any of them may be the one that shrinking ends on."""
    for name, value in (fault.trigger or {}).items():
        axis = space.operator.axis(name)
        yield f"{name}={axis.group_of(value)[0] if isinstance(axis, Choice) else value}"


def _room(comparison: Comparison) -> int:
    """A map shows an edge best if it has many cells on both sides of it."""
    cells = "".join(comparison.cells)
    wrong = sum(map(cells.count, "345"))
    return min(wrong, len(cells) - wrong) * len(cells)


def _comparisons(space: Space, stats: CheckStats, fault: FailureGroup) -> list[Comparison]:
    if (own := fault.observation.comparison) is None:
        return []
    seen = stats.observed.get(fault.observation.key, {})
    others = [
        (case, found) for case, observation in seen.items() if case in fault.cases and (found := observation.comparison)
    ]
    case, larger = max(others, key=lambda pair: _room(pair[1]), default=(fault.case, own))
    if _room(larger) <= 4 * _room(own):
        return [own]
    return [own, msgspec.structs.replace(larger, case_summary=space.operator.describe(case), samples=[])]


def _finding(space: Space, stats: CheckStats, fault: FailureGroup) -> Finding:
    observation = fault.observation
    if fault.case.invalid and observation.key in stats.observed:
        messages = (each.message.removeprefix(NO_REFUSAL) for each in stats.observed[observation.key].values())
        observation = missing_refusal("; ".join(messages))
    facts = {n: value for n, value in msgspec.structs.asdict(observation).items() if n in Finding.__struct_fields__}
    excerpts = map(_excerpt, filter(None, dict.fromkeys([observation.location, observation.other_location])))
    return Finding(
        **facts,
        also=list(dict.fromkeys(f"{other.kind}: {other.message}" for other in fault.also)),
        occurrences=len(fault.cases),
        excerpts=[excerpt for excerpt in excerpts if excerpt.lines],
        case=msgspec.to_builtins(fault.case),
        case_summary=space.operator.describe(fault.case),
        trigger=None if fault.trigger is None else list(_trigger(space, fault)),
        comparisons=_comparisons(space, stats, fault),
    )


def findings_of(job: Job, space: Space, stats: CheckStats, faults: list[FailureGroup], is_final: bool) -> list[Finding]:
    findings, unlisted = [], stats.unlisted.copy()
    for fault in faults:
        findings.append(finding := _finding(space, stats, fault))
        finding.occurrences += unlisted.pop(fault.observation.key, 0)
        finding.known_entry = entry_for(job, space, fault)
        if is_final and fault.observation.is_refusal:
            finding.suggestion = suggest_domain(space, fault, stats.accepted)
    for known_failure in stats.known_failures:
        for seen in known_failure.observed.values():
            findings.append(finding := _finding(space, stats, as_seen(space, seen)))
            finding.known, finding.link = known_failure.known.reason, known_failure.known.link
    return findings
