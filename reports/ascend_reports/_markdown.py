"""The Markdown summary, for the page of a CI job."""

from collections import Counter
from collections.abc import Sequence

from ascend_reports._escaping import as_markdown
from ascend_reports._ranking import ranked_findings
from ascend_reports._results import WORST_FIRST, Check, Finding, Outcome, Results
from ascend_reports._text import count_tests, details_of, fate_of, gaps_of, name_of, passing_remark, ran_on

# Job pages take about a megabyte.
_MOST_ENTRIES = 100
_LONGEST_TEXT = 600
# Of a finding's details, the last ones are kept, since they say how to replay it.
_MOST_DETAILS = 5
_TABLE_HEAD = ["| Verdict | Operator | Implementation | Ran on | Cases |", "|---|---|---|---|--:|"]


def shortened(value: object) -> str:
    """Turns a value into escaped text of a limited length."""
    return as_markdown(str(value)[:_LONGEST_TEXT])


def section(heading: str, entries: Sequence[str], table_head: Sequence[str] = ()) -> list[str]:
    """Gives the lines of a section, or none if it has no entries."""
    if not entries:
        return []
    lines = [f"### {heading}", "", *table_head, *entries[:_MOST_ENTRIES]]
    if len(entries) > _MOST_ENTRIES:
        lines.append(f"\nAnd {len(entries) - _MOST_ENTRIES:,} more.")
    return [*lines, ""]


def render_markdown(results: Results) -> str:
    checks = sorted(results.checks, key=lambda check: WORST_FIRST.index(check.verdict))
    verdicts = Counter(check.verdict for check in checks)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    lines = [f"## ascend-conformance: {results.verdict}", "", f"Checks: {counts or 'none'}.", ""]
    for check in checks:
        if check.tests:
            lines += [f"Tests of {shortened(check.implementation)}: {count_tests(check)}.", ""]
    if results.incomplete:
        lines += [f"**Incomplete:** {shortened(results.incomplete)}", ""]
    lines += section("Checks", [_row(check) for check in checks], _TABLE_HEAD)
    lines += section("Findings", [_entry(check, finding) for check, finding in ranked_findings(results)])
    lines += section("To look at", [remark for check in checks for remark in _remarks(check)])
    lines += section("Inconclusive tests", _tests_with(checks, "inconclusive"))
    lines += section("Tests that launched no kernel", _tests_with(checks, "no_kernel"))
    return "\n".join(lines)


def _tests_with(checks: Sequence[Check], outcome: Outcome) -> list[str]:
    """Lists the tests that had an outcome, each with its reason."""
    tests = [test for check in checks for test in check.tests if test.outcome == outcome]
    return [f"- {shortened(': '.join(filter(None, [test.id, test.reason])))}" for test in tests]


def _row(check: Check) -> str:
    cells = [check.verdict, check.operator, check.implementation, ran_on(check), check.cases]
    return f"| {' | '.join(map(shortened, cells))} |"


def _entry(check: Check, finding: Finding) -> str:
    heading = f"- **{finding.severity} {shortened(finding.kind)}** in {shortened(name_of(check))}"
    lines = [f"{heading}: {shortened(finding.message)}"]
    if finding.location:
        lines.append(f"  - at: {shortened(finding.location)}")
    for label, text in details_of(finding)[-_MOST_DETAILS:]:
        lines.append(f"  - {label}: {shortened(text)}")
    return "\n".join(lines)


def _remarks(check: Check) -> list[str]:
    remarks = [remark for remark in (check.reason, passing_remark(check)) if remark]
    remarks += [fate_of(entry, check) for entry in check.known if not entry.failing]
    remarks += [f"{label}: {text}" for label, text in gaps_of(check)]
    return [f"- In {shortened(name_of(check))}: {shortened(remark)}" for remark in remarks]
