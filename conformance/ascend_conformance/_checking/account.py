"""Writes up a check: its verdict, and how far it reached."""

import copy
import itertools

import msgspec

from ascend_conformance._cases.space import Space
from ascend_conformance._checking.findings import findings_of
from ascend_conformance._checking.reach import reached
from ascend_conformance._checking.script import Script
from ascend_conformance._checking.tally import Tally
from ascend_conformance._checking.triage import Fault
from ascend_conformance._child.protocol import Loaded
from ascend_conformance._plan import Job, Settings
from ascend_reports import Check, Finding
from ascend_reports._results import KnownEntry, Score, Verdict
from ascend_sim._chips import find_chip
from ascend_sim._coverage import Branch, Coverage

UNFINISHED = "it was stopped before it had finished"
# Of the result elements of cases with ordinary values. With more, a pass would rest on what nothing could fail.
_MOST_UNJUDGED_SHARE = 0.2
_BOUND_ADVICE = "limit the sizes or values with --only, or give a declared operator its own `bound`"


class Account(msgspec.Struct):
    check: Check
    scripts: list[Script | None] = []  # for its findings, in order
    is_final: bool = True

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def decode(cls, text: str) -> "Account":
        return msgspec.json.decode(text, type=cls)

    def with_scripts(self) -> list[tuple[Finding, Script | None]]:
        return list(itertools.zip_longest(self.check.findings, self.scripts))


def without_cases(job: Job, settings: Settings, verdict: Verdict, reason: str) -> Check:
    names = {"operator": job.operator, "implementation": job.implementation, "target": settings.target}
    return Check(**names, only=job.only, verdict=verdict, reason=reason)  # type: ignore[arg-type]


def _verdict(job: Job, tally: Tally, findings: list[Finding], is_final: bool) -> tuple[Verdict, str | None]:
    failing = [finding for finding in findings if tally.settings.fails_on(finding.severity)]
    if any(finding.known is None for finding in failing):
        return "fail", None if is_final else UNFINISHED
    if not is_final:
        return "inconclusive", UNFINISHED
    if tally.undecided:
        return "inconclusive", f"{tally.undecided.total()} cases could not be judged: {'; '.join(tally.undecided)}"
    if not tally.judged + tally.trivial + tally.too_wide and not failing:
        return "not_run", "every case was declined; state what the implementation takes with --only"
    if reason := _why_too_little_was_judged(job, tally):
        return "inconclusive", reason
    return "known" if failing else "pass", None


def _why_too_little_was_judged(job: Job, tally: Tally) -> str | None:
    unjudged_share = tally.ordinary_unjudged_elements / max(tally.ordinary_elements, 1)
    if unjudged_share > _MOST_UNJUDGED_SHARE:
        return (
            f"on ordinary values, the error bound was too wide to judge {unjudged_share:.0%} of the result elements; "
            f"{_BOUND_ADVICE}"
        )
    wanted = job.cases or tally.settings.cases
    has_wanted_number = job.case is None and job.seconds is None
    has_enough = 2 * tally.judged >= wanted if has_wanted_number else tally.judged + tally.trivial > 0
    if has_enough:
        return None
    judged = f"only {tally.judged} of {wanted} cases were judged" if has_wanted_number else "no case was judged"
    if tally.stopped.total() > tally.too_wide:
        return f"{judged}, because known failures stopped {tally.stopped.total()} before their results were compared"
    if tally.too_wide > tally.declined.total():
        return f"{judged}, because the error bound was too wide in {tally.too_wide}; {_BOUND_ADVICE}"
    return f"{judged} ({tally.declined.total()} were declined and {tally.trivial} trivial); see --only"


def _notes(space: Space, loaded: Loaded, tally: Tally) -> list[str]:
    notes = []
    if absent := space.operator.absent_options(loaded.offered):
        remarks = {name: f" (its `{other}` is a near miss)" for name, other in loaded.near_misses.items()}
        for group in space.operator.details.option_groups:
            remarks |= {name: f" (needs {', '.join(set(group) - {name})})" for name in group if name in loaded.offered}
        notes.append(f"options not offered: {', '.join(name + remarks.get(name, '') for name in absent)}")
        notes += space.operator.details.notes(absent)
    if space.operator.details.runs_on_host and not tally.launches:
        notes.append("this operator's tensors stay on the host CPU")
    elif tally.settings.target == "sim" and tally.judged and not tally.launches:
        notes.append("it launched no Triton kernel, so only its host code ran, on the CPU")
    if tally.skipped_kept:
        notes.append(f"{tally.skipped_kept} kept failures were not tried, since they lie outside this domain")
    return notes


def _not_checked(space: Space, tally: Tally, verdict: Verdict) -> list[str]:
    reasons = sorted(tally.not_checked)
    for name, count in sorted(tally.omitted.items()):
        is_always = count >= tally.judged + tally.trivial
        reasons.append(
            f"{name}: it is not returned" + ("" if is_always else f" in {count} cases, though it is in others")
        )
    for name, value in sorted(tally.declined_choices):
        is_option = name == "dtype" or space.operator.axis(name).option == name
        if is_option and tally.judged and value not in tally.axes.get(name, ()):
            reasons.append(f"{name}={value}: every such case was declined")
    reasons += [f"the law `{law}`: the domain limits {axis}" for law, axis in space.laws_out_of_reach.items()]
    return reasons + [f"{count} cases: {why}" for why, count in tally.undecided.items() if verdict == "fail"]


def _named(branch: Branch) -> str:
    return f"{branch.location} ({branch.arm})"


def _covered(coverage: Coverage) -> dict[str, list[str]]:
    covered: dict[str, list[str]] = {}
    for place in [*map(str, coverage.lines_run()), *map(_named, coverage.branches_taken())]:
        file, _, rest = place.rpartition(":")
        covered.setdefault(file, []).append(rest)
    return covered


def write_up(job: Job, space: Space, loaded: Loaded, tally: Tally, faults: list[Fault], is_final: bool) -> Check:
    settings, findings = tally.settings, findings_of(job, space, tally, faults, is_final)
    verdict, reason = _verdict(job, tally, findings, is_final)
    is_simulated = settings.target == "sim"
    return Check(
        operator=job.operator,
        implementation=job.implementation,
        target=settings.target,
        only=job.only,
        verdict=verdict,
        reason=reason,
        cases=tally.judged,
        findings=findings,
        device=loaded.device,
        versions=loaded.versions,
        domain=space.domain.clauses,
        trivial_cases=tally.trivial,
        kept_cases=tally.kept,
        declined=dict(tally.declined),
        launches=tally.launches if is_simulated else None,
        cases_without_launch=tally.without_launch if is_simulated else 0,
        cases_stopped=dict(tally.stopped),
        cases_too_wide=tally.too_wide,
        elements=tally.elements,
        unjudged_elements=tally.unjudged_elements,
        bound_used=tally.bound_used,
        bound_shares=[tally.bound_shares[tenth] for tenth in range(11)] if tally.bound_shares else [],
        precision=[errors.graded(*key) for key, errors in sorted(tally.errors.items()) if errors.count],
        scores=[
            Score(name, own / count, base / count, count) for name, (own, base, count) in sorted(tally.scores.items())
        ],
        dtypes=copy.deepcopy(dict(sorted(tally.dtypes.items()))),
        reached=reached(space, tally.axes),
        largest=dict(tally.largest),
        laws=dict(tally.laws),
        notes=_notes(space, loaded, tally),
        not_checked=_not_checked(space, tally, verdict),
        covered=_covered(tally.coverage),
        lines_never_run=list(map(str, tally.coverage.lines_never_run())),
        branches_never_taken=list(map(_named, tally.coverage.branches_never_taken())),
        specialisations=dict(tally.compiled),
        on_chip_bytes=dict(tally.on_chip_bytes),
        on_chip_limit=find_chip(settings.soc).unified_bytes if tally.on_chip_bytes else None,
        known=[
            KnownEntry(place=e.known.place, reason=e.known.reason, cases=e.cases, failing=e.failing)
            for e in tally.excuses
        ],
    )
