"""Plain-text accounts of findings and checks, for the terminal and for JUnit."""

import itertools

from ascend_reports._results import Check, Finding


def details_of(finding: Finding) -> list[tuple[str, str]]:
    details = [("also", text) for text in finding.also]
    details += [
        ("smallest case", finding.case_summary or ""),
        ("try", finding.suggestion or ""),
        ("replay", finding.replay or ""),
    ]
    return [(label, text) for label, text in details if text]


def _by_file(locations: list[str]) -> str:
    files = itertools.groupby((location.rpartition(":") for location in locations), lambda parts: parts[0])
    return "; ".join(f"{file}:{', '.join(parts[2] for parts in lines)}" for file, lines in files)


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
    facts += [("note", note) for note in check.notes]
    facts += [("not checked", reason) for reason in check.not_checked]
    facts += [("never ran", _by_file(check.lines_never_run))] if check.lines_never_run else []
    return facts


def grade_of(check: Check) -> str:
    lowest = min((row.grade for row in check.precision), key=["none", "L0", "L1", "L2"].index)
    return "no grade" if lowest == "none" else f"grade {lowest}"


def as_text(finding: Finding) -> str:
    heading = f"{finding.severity} {finding.kind}" + (f" at {finding.location}" if finding.location else "")
    return "\n".join([heading, f"  {finding.message}", *(f"  {label}: {text}" for label, text in details_of(finding))])
