"""Writes up a check: its verdict, and how far it reached."""

import copy
import itertools

import msgspec

from ascend_conformance._engine.findings import findings_of
from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._engine.input_coverage import reached
from ascend_conformance._engine.script import Script
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._generation.space import Space
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._sandbox.protocol import Loaded
from ascend_reports import Check, Finding, KnownEntry, Score, Verdict
from ascend_sim import Branch, Coverage, find_chip

UNFINISHED = "it was stopped before it had finished"
# Of the result elements of cases with ordinary values. With more, a pass would rest on what nothing could fail.
_MOST_UNJUDGED_SHARE = 0.2
_BOUND_ADVICE = "limit the sizes or values with --only, or give a declared operator its own `bound`"


class CheckUpdate(msgspec.Struct):
    check: Check
    scripts: list[Script | None] = []  # for its findings, in order
    is_final: bool = True

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def decode(cls, text: str) -> "CheckUpdate":
        return msgspec.json.decode(text, type=cls)

    def with_scripts(self) -> list[tuple[Finding, Script | None]]:
        return list(itertools.zip_longest(self.check.findings, self.scripts))


def without_cases(job: Job, settings: Settings, verdict: Verdict, reason: str) -> Check:
    names = {"operator": job.operator, "implementation": job.implementation, "target": settings.target}
    return Check(**names, only=job.only, verdict=verdict, reason=reason)  # type: ignore[arg-type]


def _verdict(job: Job, stats: CheckStats, findings: list[Finding], is_final: bool) -> tuple[Verdict, str | None]:
    failing = [finding for finding in findings if stats.settings.fails_on(finding.severity)]
    if any(finding.known is None for finding in failing):
        return "fail", None if is_final else UNFINISHED
    if not is_final:
        return "inconclusive", UNFINISHED
    if stats.inconclusive:
        return (
            "inconclusive",
            f"{stats.inconclusive.total()} cases could not be judged: {'; '.join(stats.inconclusive)}",
        )
    if not stats.judged + stats.trivial + stats.too_wide and not failing:
        return "not_run", "every case was declined; state what the implementation takes with --only"
    if reason := _why_too_little_was_judged(job, stats):
        return "inconclusive", reason
    return "known" if failing else "pass", None


def _why_too_little_was_judged(job: Job, stats: CheckStats) -> str | None:
    unjudged_share = stats.ordinary_unjudged_elements / max(stats.ordinary_elements, 1)
    if unjudged_share > _MOST_UNJUDGED_SHARE:
        return (
            f"on ordinary values, the error bound was too wide to judge {unjudged_share:.0%} of the result elements; "
            f"{_BOUND_ADVICE}"
        )
    wanted = job.cases or stats.settings.cases
    has_wanted_number = job.case is None and job.seconds is None
    has_enough = 2 * stats.judged >= wanted if has_wanted_number else stats.judged + stats.trivial > 0
    if has_enough:
        return None
    judged = f"only {stats.judged} of {wanted} cases were judged" if has_wanted_number else "no case was judged"
    if stats.stopped.total() > stats.too_wide:
        return f"{judged}, because known failures stopped {stats.stopped.total()} before their results were compared"
    if stats.too_wide > stats.declined.total():
        return f"{judged}, because the error bound was too wide in {stats.too_wide}; {_BOUND_ADVICE}"
    return f"{judged} ({stats.declined.total()} were declined and {stats.trivial} trivial); see --only"


def _notes(space: Space, loaded: Loaded, stats: CheckStats) -> list[str]:
    notes = []
    if absent := space.operator.unsupported_options(loaded.supported_options):
        remarks = {name: f" (its `{other}` is a near miss)" for name, other in loaded.near_misses.items()}
        for group in space.operator.details.option_groups:
            remarks |= {
                name: f" (needs {', '.join(set(group) - {name})})" for name in group if name in loaded.supported_options
            }
        notes.append(f"options not offered: {', '.join(name + remarks.get(name, '') for name in absent)}")
        notes += space.operator.details.notes(absent)
    if space.operator.details.runs_on_host and not stats.launches:
        notes.append("this operator's tensors stay on the host CPU")
    elif stats.settings.target == "sim" and stats.judged and not stats.launches:
        notes.append("it launched no Triton kernel, so only its host code ran, on the CPU")
    if stats.skipped_kept:
        notes.append(f"{stats.skipped_kept} kept failures were not tried, since they lie outside this domain")
    return notes


def _not_checked(space: Space, stats: CheckStats, verdict: Verdict) -> list[str]:
    reasons = sorted(stats.not_checked)
    for name, count in sorted(stats.omitted.items()):
        is_always = count >= stats.judged + stats.trivial
        reasons.append(
            f"{name}: it is not returned" + ("" if is_always else f" in {count} cases, though it is in others")
        )
    for name, value in sorted(stats.declined_choices):
        is_option = name == "dtype" or space.operator.axis(name).option == name
        if is_option and stats.judged and value not in stats.axes.get(name, ()):
            reasons.append(f"{name}={value}: every such case was declined")
    reasons += [f"the law `{law}`: the domain limits {axis}" for law, axis in space.laws_out_of_reach.items()]
    return reasons + [f"{count} cases: {why}" for why, count in stats.inconclusive.items() if verdict == "fail"]


def _named(branch: Branch) -> str:
    return f"{branch.location} ({branch.arm})"


def _covered(coverage: Coverage) -> dict[str, list[str]]:
    covered: dict[str, list[str]] = {}
    for place in [*map(str, coverage.lines_run()), *map(_named, coverage.branches_taken())]:
        file, _, rest = place.rpartition(":")
        covered.setdefault(file, []).append(rest)
    return covered


def build_check(
    job: Job, space: Space, loaded: Loaded, stats: CheckStats, faults: list[FailureGroup], is_final: bool
) -> Check:
    settings, findings = stats.settings, findings_of(job, space, stats, faults, is_final)
    verdict, reason = _verdict(job, stats, findings, is_final)
    is_simulated = settings.target == "sim"
    return Check(
        operator=job.operator,
        implementation=job.implementation,
        target=settings.target,
        only=job.only,
        verdict=verdict,
        reason=reason,
        cases=stats.judged,
        findings=findings,
        device=loaded.device,
        versions=loaded.versions,
        domain=space.domain.clauses,
        trivial_cases=stats.trivial,
        kept_cases=stats.kept,
        declined=dict(stats.declined),
        launches=stats.launches if is_simulated else None,
        cases_without_launch=stats.without_launch if is_simulated else 0,
        cases_stopped=dict(stats.stopped),
        cases_too_wide=stats.too_wide,
        elements=stats.elements,
        unjudged_elements=stats.unjudged_elements,
        bound_used=stats.bound_used,
        bound_shares=[stats.bound_shares[tenth] for tenth in range(11)] if stats.bound_shares else [],
        precision=[errors.graded(*key) for key, errors in sorted(stats.errors.items()) if errors.count],
        scores=[
            Score(name, own / count, base / count, count) for name, (own, base, count) in sorted(stats.scores.items())
        ],
        dtypes=copy.deepcopy(dict(sorted(stats.dtypes.items()))),
        reached=reached(space, stats.axes),
        largest=dict(stats.largest),
        laws=dict(stats.laws),
        notes=_notes(space, loaded, stats),
        not_checked=_not_checked(space, stats, verdict),
        covered=_covered(stats.coverage),
        lines_never_run=list(map(str, stats.coverage.lines_never_run())),
        branches_never_taken=list(map(_named, stats.coverage.branches_never_taken())),
        specialisations=dict(stats.compiled),
        on_chip_bytes=dict(stats.on_chip_bytes),
        on_chip_limit=find_chip(settings.soc).unified_bytes if stats.on_chip_bytes else None,
        known=[
            KnownEntry(place=e.known.place, reason=e.known.reason, cases=e.cases, failing=e.failing)
            for e in stats.known_failures
        ],
    )
