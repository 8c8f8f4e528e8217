"""What a run prints when it ends: the first findings in full, a line for each check, and an index of all findings."""

import os
import re
import textwrap
from collections import Counter
from pathlib import Path

from ascend_conformance._cli.terminal import Part, marked, print_line, print_stderr
from ascend_reports import Check, Finding, Results
from ascend_reports.internal import (
    count_tests,
    details_of,
    facts_of,
    fate_of,
    inputs_of,
    launch_remark,
    passing_remark,
    ran_on,
    ranked_findings,
)

_MOST_IN_FULL = 3
_BRIEF_DETAILS = ("known", "smallest case", "case", "try", "replay")
_WARNING_LABELS = ("known failure", "no kernel")
_LONGEST_IN_THE_INDEX = 70


def _print(*parts: Part) -> None:
    """Prints a line, with the paths in it relative to the working folder."""
    here = re.compile(rf"(?<![\w./-]){re.escape(os.getcwd())}/(?=\w|\.)")
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    print_line(*((here.sub("", text), style) for text, style in styled))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _severity_of(finding: Finding) -> str:
    return "known" if finding.known else finding.severity


def _print_finding(number: int, check: Check, finding: Finding, is_verbose: bool) -> None:
    heading = f" in {check.operator} {check.implementation}"
    _print(f"{number}. ", marked(_severity_of(finding)), (f" {finding.kind}", "bold"), heading)
    _print(f"  {finding.message}")
    for excerpt in finding.excerpts:
        _print(("  at ", "dim"), excerpt.location)
        if excerpt.marked_text:
            _print((f"      {excerpt.marked_text}", "cyan"))
    for label, text in details_of(finding):
        if is_verbose or label in _BRIEF_DETAILS:
            _print((f"  {label}: ", "dim"), text)
    if is_verbose and finding.known_entry:
        _print(("  To mark this as a known failure, add this to your --known file:", "dim"))
        _print((textwrap.indent(finding.known_entry, "    "), "dim"))
    _print()


def _limits_of(check: Check) -> str:
    """Says in a few words what a verdict does not cover. `-v` and the report have the details."""
    limits = []
    if check.domain:
        limits.append("within its domain")
    if check.declined:
        limits.append(f"{sum(check.declined.values()):,} declined")
    if unjudged := sum(check.cases_stopped.values()) + check.cases_too_wide:
        limits.append(f"{unjudged:,} not judged")
    if check.launches and check.cases_without_launch:
        limits.append(f"{check.cases_without_launch:,} launched no kernel")
    if check.not_checked:
        limits.append(f"{_counted(len(check.not_checked), 'thing')} not checked")
    return "".join(f", {limit}" for limit in limits)


def _print_check(check: Check, is_verbose: bool) -> None:
    line = f" {check.operator} {check.implementation}"
    if check.verdict != "not_run":
        line += f": {check.cases} cases on {ran_on(check)}, {check.seconds:.1f} s{_limits_of(check)}"
    _print(marked(f"{check.verdict:5}"), line)
    if check.reason and not check.is_setup_error:
        _print(f"      {check.reason}")
    if remark := passing_remark(check):
        _print(f"      {remark}")
    # An entry that excuses nothing needs the reader's action, so it is always shown.
    stale_entries = [("known failure", fate_of(entry, check)) for entry in check.known if not entry.failing]
    for label, text in facts_of(check) if is_verbose else stale_entries:
        _print((f"      {label}: {text}", "yellow" if label in _WARNING_LABELS else "dim"))


def _in_brief(check: Check, finding: Finding) -> str:
    """Says where a finding is, or else how its message starts."""
    if finding.location:
        return f" in {check.operator} at {os.path.basename(finding.location)}"
    return f" in {check.operator}: {textwrap.shorten(finding.message, _LONGEST_IN_THE_INDEX, placeholder=' …')}"


def print_early(check: Check, finding: Finding) -> None:
    """Prints a line on a finding that is not shrunk yet."""
    print_stderr(f"Found {finding.kind}{_in_brief(check, finding)} (the run goes on)")


def _print_index_line(number: int, check: Check, finding: Finding) -> None:
    remark = " ".join(filter(None, [finding.known, finding.link])) or inputs_of(finding)
    parts: list[Part] = [f"{number:2}. ", marked(f"{_severity_of(finding):7}"), (f" {finding.kind}", "bold")]
    _print(*parts, _in_brief(check, finding), (f" [{remark}]" if remark else "", "dim"))


def _count_verdicts(results: Results) -> str:
    verdicts = Counter(check.verdict for check in results.checks)
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()) or "no checks"


def _print_total(results: Results, findings: list[Finding], has_more: bool) -> None:
    severities = Counter(map(_severity_of, findings))
    counts = [_counted(count, "known failure" if word == "known" else word) for word, count in severities.items()]
    total = f"Total: {', '.join(counts) or 'no findings'}. Checks: {_count_verdicts(results)}."
    _print(total, (" Add -v to see every finding in full." if has_more else "", "dim"))


def _print_ending(results: Results, page: Path | None) -> None:
    if results.incomplete:
        _print(marked("incomplete"), f": {results.incomplete}")
    if page is not None:
        _print(f"Report: {page}")


def headline(results: Results, page: Path) -> None:
    """Prints the verdict of stored results, and how many checks had each verdict."""
    _print(marked(results.verdict), f": {_count_verdicts(results)}")
    for check in results.checks:
        if check.tests:
            _print(f"Tests of {check.implementation}: {count_tests(check)}")
    if without_launch := sum(launch_remark(check) is not None for check in results.checks):
        _print(f"In {without_launch} of these checks, no kernel was launched.")
    _print_ending(results, page)


def summarise(results: Results, page: Path | None = None, is_verbose: bool = False) -> None:
    """Prints the results of a run. Unless it `is_verbose`, only the first few new findings are shown in full."""
    checks = results.checks
    index = ranked_findings(results)
    findings = [finding for _, finding in index]
    in_full = index if is_verbose else [pair for pair in index[:_MOST_IN_FULL] if not pair[1].known]
    for number, (check, finding) in enumerate(in_full, 1):
        _print_finding(number, check, finding, is_verbose)
    for reason in dict.fromkeys(check.reason for check in checks if check.is_setup_error):
        print_stderr(f"error: {reason}")
    if all(check.is_setup_error for check in checks):
        return
    for check in checks:
        _print_check(check, is_verbose)
    if index:
        _print()
    for number, (check, finding) in enumerate(index, 1):
        _print_index_line(number, check, finding)
    if index or len(checks) > 1:
        _print_total(results, findings, has_more=len(in_full) < len(index))
    _print_ending(results, page)
