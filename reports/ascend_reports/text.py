"""Plain-text accounts of findings and checks, which every kind of report shares."""

import itertools

from ascend_reports._escaping import printable
from ascend_reports._results import GRADES, Check, Finding, KnownEntry

__all__ = ["as_text", "details_of", "facts_of", "launch_remark", "name_of", "printable", "ran_on"]


def details_of(finding: Finding) -> list[tuple[str, str]]:
    details = [("also", text) for text in finding.also]
    details += [
        ("known", " ".join(filter(None, [finding.known, finding.link]))),
        (
            "smallest case" if finding.trigger is not None or finding.variety is None else "case",
            finding.case_summary or "",
        ),
        ("try", finding.suggestion or ""),
        ("replay", finding.replay or ""),
        ("script", finding.script or ""),
    ]
    return [(label, text) for label, text in details if text]


def _by_file(locations: list[str]) -> str:
    files = itertools.groupby((location.rpartition(":") for location in locations), lambda parts: parts[0])
    return "; ".join(f"{file}:{', '.join(parts[2] for parts in lines)}" for file, lines in files)


def fate_of(entry: KnownEntry) -> str:
    if entry.failing:
        return f"{entry.place} excused {entry.failing} of the {entry.cases} cases in its region"
    if entry.cases:
        return f"{entry.place} no longer fails in the {entry.cases} cases of its region; remove it ({entry.reason})"
    return f"{entry.place} was not tried, since no case lay in its region"


def _on_chip(check: Check) -> str:
    share = f"{sum(check.specialisations.values())} of {len(check.specialisations)}"
    limit = f" of {check.on_chip_limit / 1024:.0f}" if check.on_chip_limit else ""
    most = [f"{name} takes {size / 1024:.1f}{limit} KiB" for name, size in check.on_chip_bytes.items()]
    return "; ".join([f"Huawei's compiler planned on-chip memory for {share} specialisations", *most])


def launch_remark(check: Check) -> str | None:
    """Says that no kernel ran, for a check on the simulator that judged host code alone."""
    if check.launches == 0 and check.verdict != "not_run":
        return "no Triton kernel was launched"
    return None


def ran_on(check: Check) -> str:
    """Says where a check ran, as tables show it."""
    if check.verdict == "not_run":
        return "nothing"
    remark = launch_remark(check)
    return f"{check.where} ({remark})" if remark else check.where


def gaps_of(check: Check) -> list[tuple[str, str]]:
    """Lists what ran without being judged, or without a kernel."""
    gaps = []
    if check.launches and check.cases_without_launch:
        gaps.append(("no kernel", f"{check.cases_without_launch:,} of the judged cases launched no Triton kernel"))
    for place, count in check.cases_stopped.items():
        gaps.append(("not judged", f"{count:,} cases, which the known failure at {place} stopped"))
    if check.unjudged_elements:
        share = 100 * check.unjudged_elements / max(check.elements, 1)
        text = f"{share:.2g}% of the result elements, whose error bound is too wide to reject anything"
        if check.cases_too_wide:
            text += f"; {check.cases_too_wide:,} cases with many of them do not count"
        gaps.append(("not judged", text))
    return gaps


def facts_of(check: Check) -> list[tuple[str, str]]:
    """What a reader needs to know how far the verdict reaches."""
    facts = [("domain", " ".join(check.domain))] if check.domain else []
    facts += [("declined", f"{count} cases: {reason}") for reason, count in check.declined.items()]
    facts += [
        (
            "score",
            f"{score.name}: {score.mean:.3g}, against the identity's {score.identity:.3g} (mean of {score.cases})",
        )
        for score in check.scores
    ]
    facts += [("known failure", fate_of(entry)) for entry in check.known]
    facts += [("note", note) for note in check.notes]
    if check.kept_cases:
        facts.append(("note", f"{check.kept_cases} kept failures were tried first"))
    if check.laws:
        facts.append(
            ("note", f"cases for each law: {', '.join(f'{law} {n}' for law, n in sorted(check.laws.items()))}")
        )
    if check.specialisations:
        facts.append(("note", _on_chip(check)))
    facts += gaps_of(check)
    facts += [("not checked", reason) for reason in check.not_checked]
    facts += [("never ran", _by_file(check.lines_never_run))] if check.lines_never_run else []
    return facts


def grade_of(check: Check) -> str:
    lowest = min((row.grade for row in check.precision), key=GRADES.index)
    return "no grade" if lowest == "none" else f"grade {lowest}"


def as_text(finding: Finding) -> str:
    heading = f"{finding.severity} {finding.kind}" + (f" at {finding.location}" if finding.location else "")
    return "\n".join([heading, f"  {finding.message}", *(f"  {label}: {text}" for label, text in details_of(finding))])


def name_of(check: Check) -> str:
    return f"{check.operator} {check.implementation} on {check.where}"
