"""Writes up a check's faults as findings."""

import linecache
from collections.abc import Iterator

import msgspec

from ascend_conformance._cases.axes import Choice
from ascend_conformance._cases.space import Space
from ascend_conformance._checking.excuses import entry_for
from ascend_conformance._checking.suggestion import suggest_domain
from ascend_conformance._checking.tally import Tally
from ascend_conformance._checking.triage import Fault, as_seen
from ascend_conformance._judging.symptom import NO_REFUSAL, missing_refusal
from ascend_conformance._plan import Job
from ascend_reports import Finding
from ascend_reports._results import Comparison, Excerpt

_CONTEXT_LINES = 3


def _excerpt(location: str) -> Excerpt:
    file, _, line = location.rpartition(":")
    first = max(1, int(line) - _CONTEXT_LINES)
    lines = linecache.getlines(file)[first - 1 : int(line) + _CONTEXT_LINES]
    return Excerpt(location, first, int(line), [text.rstrip() for text in lines])


def _trigger(space: Space, fault: Fault) -> Iterator[str]:
    """A value is named by the first of its family, since any of them may be the one that shrinking ends on."""
    for name, value in (fault.trigger or {}).items():
        axis = space.operator.axis(name)
        yield f"{name}={axis.family_of(value)[0] if isinstance(axis, Choice) else value}"


def _room(comparison: Comparison) -> int:
    """A map shows an edge best if it has many cells on both sides of it."""
    cells = "".join(comparison.cells)
    wrong = sum(map(cells.count, "345"))
    return min(wrong, len(cells) - wrong) * len(cells)


def _comparisons(space: Space, tally: Tally, fault: Fault) -> list[Comparison]:
    if (own := fault.symptom.comparison) is None:
        return []
    seen = tally.sightings.get(fault.symptom.key, {})
    others = [(case, found) for case, symptom in seen.items() if case in fault.cases and (found := symptom.comparison)]
    case, larger = max(others, key=lambda pair: _room(pair[1]), default=(fault.case, own))
    if _room(larger) <= 4 * _room(own):
        return [own]
    return [own, msgspec.structs.replace(larger, case_summary=space.operator.describe(case), samples=[])]


def _finding(space: Space, tally: Tally, fault: Fault) -> Finding:
    symptom = fault.symptom
    if fault.case.invalid and symptom.key in tally.sightings:
        messages = (each.message.removeprefix(NO_REFUSAL) for each in tally.sightings[symptom.key].values())
        symptom = missing_refusal("; ".join(messages))
    facts = {n: value for n, value in msgspec.structs.asdict(symptom).items() if n in Finding.__struct_fields__}
    excerpts = map(_excerpt, filter(None, dict.fromkeys([symptom.location, symptom.other_location])))
    return Finding(
        **facts,
        also=list(dict.fromkeys(f"{other.kind}: {other.message}" for other in fault.also)),
        occurrences=len(fault.cases),
        excerpts=[excerpt for excerpt in excerpts if excerpt.lines],
        case=msgspec.to_builtins(fault.case),
        case_summary=space.operator.describe(fault.case),
        trigger=None if fault.trigger is None else list(_trigger(space, fault)),
        comparisons=_comparisons(space, tally, fault),
    )


def findings_of(job: Job, space: Space, tally: Tally, faults: list[Fault], is_final: bool) -> list[Finding]:
    findings, unlisted = [], tally.unlisted.copy()
    for fault in faults:
        findings.append(finding := _finding(space, tally, fault))
        finding.occurrences += unlisted.pop(fault.symptom.key, 0)
        finding.known_entry = entry_for(job, space, fault)
        if is_final and fault.symptom.is_refusal:
            finding.suggestion = suggest_domain(space, fault, tally.accepted)
    for excuse in tally.excuses:
        for seen in excuse.sightings.values():
            findings.append(finding := _finding(space, tally, as_seen(space, seen)))
            finding.known, finding.link = excuse.known.reason, excuse.known.link
    return findings
