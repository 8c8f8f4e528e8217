"""Markdown summaries for the page of a CI job."""

from collections import Counter
from collections.abc import Sequence

from ascend_reports._escaping import as_markdown
from ascend_reports._results import WORST_FIRST, Results
from ascend_reports.text import details_of, fate_of, gaps_of, name_of, ran_on

# Job pages take about a megabyte.
_MOST_ENTRIES, _LONGEST_TEXT = 100, 600


def shortened(value: object) -> str:
    return as_markdown(str(value)[:_LONGEST_TEXT])


def section(heading: str, entries: Sequence[str], head: Sequence[str] = ()) -> list[str]:
    more = [f"\nAnd {len(entries) - _MOST_ENTRIES:,} more."] * (len(entries) > _MOST_ENTRIES)
    return [f"### {heading}", "", *head, *entries[:_MOST_ENTRIES], *more, ""] if entries else []


def render_markdown(results: Results) -> str:
    checks = sorted(results.checks, key=lambda check: WORST_FIRST.index(check.verdict))
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(check.verdict for check in checks).items())
    lines = [f"## ascend-conformance: {results.verdict}", "", f"Checks: {counts or 'none'}.", ""]
    lines += [f"**Incomplete:** {shortened(results.incomplete)}", ""] if results.incomplete else []
    rows, findings, notes = [], [], []
    for check in checks:
        cells = check.verdict, check.operator, check.implementation, ran_on(check), check.cases
        rows.append(f"| {' | '.join(map(shortened, cells))} |")
        for finding in check.findings:
            details = [("at", finding.location)] * bool(finding.location) + [*details_of(finding)[-5:]]
            heading = f"- **{finding.severity} {shortened(finding.kind)}** in {shortened(name_of(check))}"
            nested = "".join(f"\n  - {label}: {shortened(text)}" for label, text in details)
            findings.append(f"{heading}: {shortened(finding.message)}{nested}")
        remarks = [check.reason, *(fate_of(entry) for entry in check.known if not entry.failing)]
        remarks += [f"{label}: {text}" for label, text in gaps_of(check)]
        notes += [f"- In {shortened(name_of(check))}: {shortened(remark)}" for remark in remarks if remark]
    head = ["| Verdict | Operator | Implementation | Ran on | Cases |", "|---|---|---|---|--:|"]
    return "\n".join(
        lines + section("Checks", rows, head) + section("Findings", findings) + section("To look at", notes)
    )
