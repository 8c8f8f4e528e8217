"""Builds the `Check` that results store: the verdict, the findings, and how much was covered."""

import copy

from msgspec.structs import replace

from ascend_conformance._engine.input_coverage import reached
from ascend_conformance._engine.stats import BOUND_BINS, CheckStats
from ascend_conformance._engine.verdict import decide_verdict
from ascend_conformance._generation.space import Space
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._operators import FAMILIES
from ascend_conformance._running.setup import Loaded
from ascend_reports import Check, Finding, KnownEntry, Score, Verdict
from ascend_reports.internal import NOT_RETURNED
from ascend_sim.internal import Branch, Coverage, find_chip


def empty_check(job: Job, settings: Settings, verdict: Verdict, reason: str) -> Check:
    """Builds the check of a job that ran no case."""
    return Check(
        operator=job.operator,
        implementation=job.implementation,
        target=settings.target,
        only=job.only,
        verdict=verdict,
        reason=reason,
        was_all_declined=False,
        family=FAMILIES.get(job.operator),
    )


def _untested_options(space: Space, loaded: Loaded, untested: list[str]) -> str:
    """Says which options were not tested, and how to change that."""
    sentences = [f"options not tested: {', '.join(untested)}"]
    if not set(untested) <= set(loaded.supported_options):
        sentences.append("An option is tested only if the function has a parameter of that name")
    for name in untested:
        if name in loaded.near_misses:
            sentences.append(f"Rename `{loaded.near_misses[name]}` to test `{name}`")
        for group in space.operator.details.option_groups:
            if name in group and name in loaded.supported_options:
                others = ", ".join(f"`{other}`" for other in group if other != name)
                sentences.append(f"`{name}` needs {others} too")
    return ". ".join(sentences)


def _ran_on_host(space: Space, stats: CheckStats) -> bool:
    return space.operator.details.runs_on_host and not stats.launches


def _notes(space: Space, loaded: Loaded, stats: CheckStats) -> list[str]:
    notes = []
    if untested := space.operator.unsupported_options(loaded.supported_options):
        notes.append(_untested_options(space, loaded, list(untested)))
        notes += space.operator.details.notes(untested)
    if _ran_on_host(space, stats):
        notes.append("this operator's tensors stay on the host CPU")
    elif stats.settings.target == "sim" and stats.judged and not stats.launches:
        notes.append("it launched no kernel, so only its host code ran, on the CPU")
    if stats.saved_cases_skipped:
        notes.append(f"{stats.saved_cases_skipped} saved cases were not tried, since they lie outside this domain")
    return notes


def _not_checked(space: Space, stats: CheckStats, verdict: Verdict) -> list[str]:
    """Lists what the verdict says nothing about."""
    reasons = sorted(stats.not_checked)
    for name, count in sorted(stats.omitted.items()):
        if name not in stats.returned:
            reasons.append(f"{name}{NOT_RETURNED}")
        else:
            reasons.append(f"{name}: it is not returned in {count} cases, though it is in others")
    for name, value in sorted(stats.declined_choices):
        is_option = name == "dtype" or space.operator.axis(name).option == name
        if is_option and stats.judged and value not in stats.axes.get(name, ()):
            reasons.append(f"{name}={value}: every such case was declined")
    reasons += [f"the law `{law}`: the domain limits {axis}" for law, axis in space.laws_out_of_reach.items()]
    if verdict == "fail":
        # Under any other verdict, these are its reason.
        reasons += [f"{count} cases: {why}" for why, count in stats.inconclusive.items()]
    return reasons


def _named(branch: Branch) -> str:
    return f"{branch.location} ({branch.arm})"


def _covered(coverage: Coverage) -> dict[str, list[str]]:
    """Lists the lines and branches that ran, by file."""
    covered: dict[str, list[str]] = {}
    for location in coverage.lines_run():
        covered.setdefault(location.file, []).append(str(location.line))
    for branch in coverage.branches_taken():
        covered.setdefault(branch.location.file, []).append(f"{branch.location.line} ({branch.arm})")
    return covered


def with_coverage(check: Check, coverage: Coverage) -> Check:
    """Gives a check the kernel lines and branches that ran, and those that did not."""
    return replace(
        check,
        covered=_covered(coverage),
        lines_never_run=list(map(str, coverage.lines_never_run())),
        branches_never_taken=list(map(_named, coverage.branches_never_taken())),
    )


def _bound_shares(stats: CheckStats) -> list[int]:
    if stats.bound_used is None:
        return []
    return [stats.bound_shares[number] for number in range(BOUND_BINS + 1)]


def _scores(stats: CheckStats) -> list[Score]:
    return [
        Score(name, sums.implementation / sums.cases, sums.baseline / sums.cases, sums.cases)
        for name, sums in sorted(stats.scores.items())
    ]


def _known_entries(stats: CheckStats) -> list[KnownEntry]:
    return [
        KnownEntry(place=each.entry.place, reason=each.entry.reason, cases=each.cases, failing=each.failing)
        for each in stats.known_failures
    ]


def build_check(
    job: Job, space: Space, loaded: Loaded, stats: CheckStats, findings: list[Finding], is_final: bool
) -> Check:
    """Builds a check as it stands. It shares no mutable data with `stats`, which may still change."""
    settings = stats.settings
    verdict, reason = decide_verdict(job, stats, findings, is_final)
    is_simulated = settings.target == "sim"
    check = Check(
        operator=job.operator,
        implementation=job.implementation,
        target=settings.target,
        only=job.only,
        verdict=verdict,
        reason=reason,
        was_all_declined=verdict == "not_run",
        cases=stats.judged,
        findings=findings,
        device=loaded.device,
        versions=loaded.versions,
        domain=space.domain.clauses,
        trivial_cases=stats.trivial,
        kept_cases=stats.saved_cases_tried,
        declined=dict(stats.declined),
        launches=stats.launches if is_simulated else None,
        cases_without_launch=stats.without_launch if is_simulated else 0,
        cases_stopped=dict(stats.stopped),
        cases_too_wide=stats.too_wide,
        elements=stats.elements,
        unjudged_elements=stats.unjudged_elements,
        bound_used=stats.bound_used,
        bound_shares=_bound_shares(stats),
        precision=[errors.graded(*key) for key, errors in sorted(stats.errors.items()) if errors.count],
        scores=_scores(stats),
        dtypes=copy.deepcopy(dict(sorted(stats.dtypes.items()))),
        reached=reached(space, stats.axes),
        largest=dict(stats.largest),
        laws=dict(stats.laws),
        notes=_notes(space, loaded, stats),
        not_checked=_not_checked(space, stats, verdict),
        specialisations=dict(stats.compiled),
        on_chip_bytes=dict(stats.on_chip_bytes),
        on_chip_limit=find_chip(settings.soc).unified_bytes if stats.on_chip_bytes else None,
        known=_known_entries(stats),
        ran_on_host=_ran_on_host(space, stats),
        family=FAMILIES.get(job.operator),
    )
    return with_coverage(check, stats.coverage)
