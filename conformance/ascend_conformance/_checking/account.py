"""Writes up a finished check: its verdict, its findings and how far it reached."""

import linecache

import msgspec

from ascend_conformance._cases.space import Space
from ascend_conformance._checking.suggestion import suggest_domain
from ascend_conformance._checking.tally import Tally
from ascend_conformance._checking.triage import Fault
from ascend_conformance._child.protocol import Loaded
from ascend_conformance._plan import Job, Settings
from ascend_reports import Check, Finding
from ascend_reports._results import Excerpt, Score, Verdict

_CONTEXT_LINES = 3


def without_cases(job: Job, settings: Settings, verdict: Verdict, reason: str) -> Check:
    return Check(
        operator=job.operator, implementation=job.implementation, target=settings.target, verdict=verdict, reason=reason
    )


def _excerpt(location: str) -> Excerpt:
    file, _, line = location.rpartition(":")
    first = max(1, int(line) - _CONTEXT_LINES)
    lines = linecache.getlines(file)[first - 1 : int(line) + _CONTEXT_LINES]
    return Excerpt(location, first, int(line), [text.rstrip() for text in lines])


def _finding(fault: Fault, space: Space, tally: Tally) -> Finding:
    symptom = fault.symptom
    facts = {
        name: value for name, value in msgspec.structs.asdict(symptom).items() if name in Finding.__struct_fields__
    }
    excerpts = map(_excerpt, filter(None, dict.fromkeys([symptom.location, symptom.other_location])))
    finding = Finding(
        **facts,
        also=list(dict.fromkeys(f"{other.kind}: {other.message}" for other in fault.also)),
        suggestion=suggest_domain(space, fault, tally.accepted) if symptom.is_refusal else None,
        occurrences=len(fault.cases),
        excerpts=[excerpt for excerpt in excerpts if excerpt.lines],
    )
    # A case describes a valid input only.
    if symptom.kind != "missing-refusal":
        finding.case, finding.case_summary = msgspec.to_builtins(fault.case), space.operator.describe(fault.case)
    return finding


def _verdict(job: Job, settings: Settings, tally: Tally, faults: list[Fault]) -> tuple[Verdict, str | None]:
    if any(settings.fails_on(fault.symptom.severity) for fault in faults):
        return "fail", None
    if tally.undecided:
        return "inconclusive", f"{tally.undecided.total()} cases could not be judged: {'; '.join(tally.undecided)}"
    if not tally.judged + tally.trivial:
        return "not_run", "every case was declined; state what the implementation takes with --only"
    if job.case is None and 2 * tally.judged < settings.cases:
        counts = f"{tally.declined.total()} were declined and {tally.trivial} trivial"
        return "inconclusive", f"only {tally.judged} of {settings.cases} cases were judged ({counts}); see --only"
    return "pass", None


def _notes(space: Space, settings: Settings, loaded: Loaded, tally: Tally) -> list[str]:
    notes = []
    if absent := space.operator.absent_options(loaded.offered):
        remarks = {name: f" (its `{other}` is a near miss)" for name, other in loaded.near_misses.items()}
        for group in space.operator.together:
            remarks |= {name: f" (needs {', '.join(set(group) - {name})})" for name in group if name in loaded.offered}
        notes.append(f"options not offered: {', '.join(name + remarks.get(name, '') for name in absent)}")
        notes += space.operator.remarks(absent)
    if tally.laws:
        notes.append(
            f"cases for each law: {', '.join(f'{name} {count}' for name, count in sorted(tally.laws.items()))}"
        )
    if space.operator.runs_on_host and not tally.launches:
        notes.append("this operator's tensors stay on the host CPU")
    elif settings.target == "sim" and tally.judged and not tally.launches:
        notes.append("it launched no Triton kernel, so only its host code ran, on the CPU")
    if tally.compiled:
        share = f"{sum(tally.compiled.values())} of {len(tally.compiled)}"
        notes.append(f"Huawei's compiler planned on-chip memory for {share} specialisations")
    return notes


def write_up(job: Job, settings: Settings, space: Space, loaded: Loaded, tally: Tally, faults: list[Fault]) -> Check:
    verdict, reason = _verdict(job, settings, tally, faults)
    not_checked = sorted(tally.not_checked) + [f"{name}: it is not returned" for name in sorted(tally.omitted)]
    not_checked += [f"the law `{law}`: the domain limits {axis}" for law, axis in space.laws_out_of_reach.items()]
    if verdict == "fail":
        not_checked += [f"{count} cases: {why}" for why, count in tally.undecided.items()]
    return Check(
        operator=job.operator,
        implementation=job.implementation,
        target=settings.target,
        verdict=verdict,
        reason=reason,
        cases=tally.judged,
        findings=[_finding(fault, space, tally) for fault in faults],
        device=loaded.device,
        versions=loaded.versions,
        domain=space.domain.clauses,
        trivial_cases=tally.trivial,
        declined=dict(tally.declined),
        launches=tally.launches if settings.target == "sim" else None,
        bound_used=tally.bound_used,
        precision=[errors.graded(*key) for key, errors in sorted(tally.errors.items()) if errors.count],
        scores=[
            Score(name, own / count, base / count, count) for name, (own, base, count) in sorted(tally.scores.items())
        ],
        notes=_notes(space, settings, loaded, tally),
        not_checked=not_checked,
        lines_never_run=list(map(str, tally.coverage.lines_never_run())),
        branches_never_taken=[f"{branch.location} ({branch.arm})" for branch in tally.coverage.branches_never_taken()],
    )
