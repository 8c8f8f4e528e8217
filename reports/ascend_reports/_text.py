"""Describes findings and checks in plain text. The terminal and every kind of report use these words."""

import shlex
from collections import Counter

from ascend_reports._coverage import coverage_by_file
from ascend_reports._ranking import inputs_of
from ascend_reports._results import GRADES, Check, Finding, KnownEntry, Outcome

OUTCOME_WORDS: dict[Outcome, str] = {
    "pass": "passed with kernels launched",
    "no_kernel": "passed with no kernel launched",
    "fail": "failed",
    "known": "had only known failures",
    "inconclusive": "inconclusive",
    "skipped": "skipped",
}
_MOST_TESTS_NAMED = 5


def place_of(check: Check) -> str:
    return "the host CPU" if check.ran_on_host else check.where


def name_of(check: Check) -> str:
    return f"{check.operator} {check.implementation} on {place_of(check)}"


def heading_of(finding: Finding) -> str:
    """Gives a finding's severity, kind and location."""
    heading = f"{finding.severity} {finding.kind}"
    return f"{heading} at {finding.location}" if finding.location else heading


def as_text(finding: Finding) -> str:
    """Describes a finding in full, on several lines."""
    lines = [heading_of(finding), f"  {finding.message}"]
    lines += [f"  {label}: {text}" for label, text in details_of(finding)]
    return "\n".join(lines)


def details_of(finding: Finding) -> list[tuple[str, str]]:
    """Lists what follows a finding's message, as pairs of a label and a text."""
    # Results that are too old to have a variety have no trigger either, but their cases were shrunk.
    was_shrunk = finding.trigger is not None or finding.variety is None
    details = [("also", text) for text in finding.also]
    details += [
        ("known", " ".join(filter(None, [finding.known, finding.link]))),
        ("found with", inputs_of(finding)),
        ("smallest case" if was_shrunk else "case", finding.case_summary or ""),
        ("tests", _some_tests(finding.tests)),
        ("try", finding.suggestion or ""),
        ("replay", finding.replay or ""),
        ("script", finding.script or ""),
    ]
    return [(label, text) for label, text in details if text]


def _some_tests(ids: list[str]) -> str:
    named = ", ".join(ids[:_MOST_TESTS_NAMED])
    if len(ids) > _MOST_TESTS_NAMED:
        return f"{named} and {len(ids) - _MOST_TESTS_NAMED:,} more"
    return named


def count_tests(check: Check) -> str:
    """Says how many of a project's tests had each outcome. The tests that checked a kernel are always counted."""
    counts = Counter(test.outcome for test in check.tests)
    shown = [outcome for outcome in OUTCOME_WORDS if counts[outcome] or outcome == "pass"]
    return ", ".join(f"{counts[outcome]:,} {OUTCOME_WORDS[outcome]}" for outcome in shown)


def fate_of(entry: KnownEntry, check: Check) -> str:
    """Says whether a known failure of a check still fails."""
    if check.tests:
        return _fate_in_tests(entry)
    if entry.failing:
        return f"{entry.place} excused {entry.failing} of the {entry.cases} cases in its region"
    if entry.cases:
        return f"{entry.place} no longer fails in the {entry.cases} cases of its region; remove it ({entry.reason})"
    return f"{entry.place} was not tried, since no case lay in its region"


def _fate_in_tests(entry: KnownEntry) -> str:
    if entry.failing:
        return f"{entry.place} excused {entry.failing} of its {entry.cases} tests"
    if entry.cases:
        advice = "if those are all of its tests, remove it"
        return f"{entry.place} no longer fails in the {entry.cases} tests that ran; {advice} ({entry.reason})"
    return f"{entry.place} was not tried, since none of its tests was judged"


def launch_remark(check: Check) -> str | None:
    """Says that no kernel ran, for a check on the simulator that judged host code alone."""
    if check.launches == 0 and check.verdict != "not_run" and not check.ran_on_host:
        return "no kernel was launched"
    return None


def ran_on(check: Check) -> str:
    """Says where a check ran, as tables show it."""
    if check.verdict == "not_run":
        return "nothing"
    remark = launch_remark(check)
    return f"{check.where} ({remark})" if remark else place_of(check)


def passing_remark(check: Check) -> str | None:
    """Says that a check failed only on unusual inputs, and how to leave those out."""
    if check.passing_domain is None:
        return None
    clauses = shlex.quote(" ".join(check.passing_domain.only))
    return f"It fails only on unusual inputs. All {check.passing_domain.cases:,} cases within --only {clauses} passed."


def grade_of(check: Check) -> str:
    """Gives the lowest precision grade of a check's results."""
    lowest = min((row.grade for row in check.precision), key=GRADES.index)
    return "no grade" if lowest == "none" else f"grade {lowest}"


def gaps_of(check: Check) -> list[tuple[str, str]]:
    """Lists what ran without being judged, or without a kernel."""
    gaps = []
    cases = "tests" if check.tests else "cases"
    if check.launches and check.cases_without_launch:
        gaps.append(("no kernel", f"{check.cases_without_launch:,} of the judged {cases} launched no kernel"))
    for place, count in check.cases_stopped.items():
        gaps.append(("not judged", f"{count:,} {cases}, which the known failure at {place} stopped"))
    if check.unjudged_elements:
        share = 100 * check.unjudged_elements / max(check.elements, 1)
        text = f"{share:.2g}% of the result elements, whose error bound is too wide to reject anything"
        if check.cases_too_wide:
            text += f"; {check.cases_too_wide:,} cases with many of them do not count"
        gaps.append(("not judged", text))
    return gaps


def facts_of(check: Check) -> list[tuple[str, str]]:
    """Lists what a reader needs to know how much the verdict covers, as pairs of a label and a text."""
    facts = []
    if check.domain:
        facts.append(("domain", " ".join(check.domain)))
    facts += [("declined", f"{count} cases: {reason}") for reason, count in check.declined.items()]
    for score in check.scores:
        text = f"{score.name}: {score.mean:.3g}, against the identity's {score.identity:.3g} (mean of {score.cases})"
        facts.append(("score", text))
    facts += [("known failure", fate_of(entry, check)) for entry in check.known]
    facts += [("note", note) for note in check.notes]
    if check.kept_cases:
        facts.append(("note", f"{check.kept_cases} saved cases were tried first"))
    if check.laws:
        counts = ", ".join(f"{law} {count}" for law, count in sorted(check.laws.items()))
        facts.append(("note", f"cases for each law: {counts}"))
    if check.specialisations:
        facts.append(("note", _on_chip_memory(check)))
    facts += gaps_of(check)
    facts += [("not checked", reason) for reason in check.not_checked]
    if check.lines_never_run:
        files = [file for file in coverage_by_file(check) if file.lines_never_run]
        facts.append(("never ran", "; ".join(f"{file.name}:{file.listed_never_run()}" for file in files)))
    return facts


def _on_chip_memory(check: Check) -> str:
    share = f"{sum(check.specialisations.values())} of {len(check.specialisations)}"
    limit = f" of {check.on_chip_limit / 1024:.0f}" if check.on_chip_limit else ""
    most = [f"{name} takes {size / 1024:.1f}{limit} KiB" for name, size in check.on_chip_bytes.items()]
    return "; ".join([f"Huawei's compiler planned on-chip memory for {share} specialisations", *most])
