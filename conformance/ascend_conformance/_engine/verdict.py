"""Decides the verdict of a check. A check passes only if enough was really judged."""

from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._model.plan import Job
from ascend_reports import Finding, Verdict
from ascend_reports.internal import ALL_DECLINED

UNFINISHED = "it was stopped before it had finished"
# Of the result elements of cases with ordinary values. With more, a pass would rest on what nothing could fail.
_MOST_UNJUDGED_SHARE = 0.2
_BOUND_ADVICE = "limit the sizes or values with --only, or give a declared operator its own `bound`"
_DOMAIN_ADVICE = "Use --only to list the dtypes and sizes that the implementation supports"


def decide_verdict(job: Job, stats: CheckStats, findings: list[Finding], is_final: bool) -> tuple[Verdict, str | None]:
    """Gives the verdict, and its reason if the check fell short of its work.

    It is `not_run` only if every case was declined.
    """
    failing = [finding for finding in findings if stats.settings.fails_on(finding.severity)]
    if any(finding.known is None for finding in failing):
        return "fail", None if is_final else UNFINISHED
    if not is_final:
        return "inconclusive", UNFINISHED
    if stats.inconclusive:
        reasons = "; ".join(stats.inconclusive)
        return "inconclusive", f"{stats.inconclusive.total()} cases could not be judged: {reasons}"
    if job.case is not None and stats.without_results:
        return "known" if failing else "pass", None
    if not (stats.judged or stats.trivial or stats.too_wide or failing):
        return "not_run", f"{ALL_DECLINED} with NotImplementedError. {_DOMAIN_ADVICE}"
    if reason := _too_few_elements(stats) or _too_few_cases(job, stats):
        return "inconclusive", reason
    if failing:
        return "known", None
    return "pass", None


def _too_few_elements(stats: CheckStats) -> str | None:
    """Gives a reason if the error bound could reject nothing in too many elements."""
    share = stats.ordinary_unjudged_elements / max(stats.ordinary_elements, 1)
    if share <= _MOST_UNJUDGED_SHARE:
        return None
    return (
        f"on ordinary values, the error bound was too wide to judge {share:.0%} of the result elements; {_BOUND_ADVICE}"
    )


def _too_few_cases(job: Job, stats: CheckStats) -> str | None:
    """Gives a reason if under half of the wanted cases were judged. Replaying and fuzzing need only one."""
    if job.case is None and job.seconds is None:
        wanted = job.cases or stats.settings.cases
        if 2 * stats.judged >= wanted:
            return None
        problem = f"only {stats.judged} of {wanted} cases were judged"
    elif stats.judged or stats.trivial:
        return None
    else:
        problem = "no case was judged"
    stopped = stats.stopped.total()
    declined = stats.declined.total()
    if stopped > stats.too_wide:
        return f"{problem}, because known failures stopped {stopped} before their results were compared"
    if stats.too_wide > declined:
        return f"{problem}, because the error bound was too wide in {stats.too_wide}; {_BOUND_ADVICE}"
    return f"{problem} ({declined} were declined and {stats.trivial} trivial). {_DOMAIN_ADVICE}"
