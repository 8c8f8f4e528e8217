"""What a run prints: a progress bar, then the findings, then one line for each check."""

import contextlib
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from ascend_conformance._model.plan import Plan
from ascend_reports import Check, Finding, Results
from ascend_reports.internal import count_tests, details_of, facts_of, launch_remark, printable, ran_on

_STYLES = {"pass": "bold green", "fail": "bold red", "error": "bold red"}
_WARNING_LABELS = ("known failure", "no kernel")


def _print(*parts: str | tuple[str, str], stderr: bool = False) -> None:
    """Prints one line. Each part is a text, or a text and its style."""
    line = Text()
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        line.append(printable(text), style)
    encoding = sys.stdout.encoding or "utf-8"
    line.plain = line.plain.encode(encoding, "replace").decode(encoding)
    Console(stderr=stderr, soft_wrap=True, highlight=False).print(line)


def _marked(word: str) -> tuple[str, str]:
    """Gives a verdict or a severity its colour."""
    return word, _STYLES.get(word.strip(), "bold yellow")


def print_stdout(message: str) -> None:
    _print(message)


def print_stderr(message: str) -> None:
    _print(message, stderr=True)


@contextlib.contextmanager
def progress_bar(plan: Plan) -> Iterator[Callable[[int, int], None]]:
    """Shows a bar for each check. Yields a function that takes a job's number and its cases so far."""
    console = Console(stderr=True)
    columns = [TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()]
    progress = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
    is_fuzzing = plan.jobs[0].seconds is not None
    total = None if is_fuzzing else plan.settings.cases
    with progress:
        operators = {job.identity: job.operator for job in plan.jobs}
        bars = {identity: progress.add_task(printable(name), total=total) for identity, name in operators.items()}
        judged = Counter[int]()

        def update(number: int, cases: int) -> None:
            progress.advance(bars[plan.jobs[number].identity], cases - judged[number])
            judged[number] = cases

        yield update


def _print_finding(check: Check, finding: Finding) -> None:
    _print(
        _marked("known" if finding.known else finding.severity),
        (f" {finding.kind}", "bold"),
        f" in {check.operator} {check.implementation}",
    )
    _print(f"  {finding.message}")
    for excerpt in finding.excerpts:
        _print(("  at ", "dim"), excerpt.location)
        if excerpt.marked_text:
            _print((f"      {excerpt.marked_text}", "cyan"))
    for label, text in details_of(finding):
        _print((f"  {label}: ", "dim"), text)
    if finding.known_entry:
        _print(("  To mark this as a known failure, add this to your --known file:", "dim"))
        _print((textwrap.indent(finding.known_entry, "    "), "dim"))
    _print()


def _print_ending(results: Results, page: Path | None) -> None:
    if results.incomplete:
        _print(_marked("incomplete"), f": {results.incomplete}")
    if page is not None:
        _print(f"Report: {page.absolute()}")


def headline(results: Results, page: Path) -> None:
    """Prints the verdict of stored results, and how many checks had each verdict."""
    verdicts = Counter(check.verdict for check in results.checks)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    _print(_marked(results.verdict), f": {counts or 'no checks'}")
    for check in results.checks:
        if check.tests:
            _print(f"Tests of {check.implementation}: {count_tests(check)}")
    if without_launch := sum(launch_remark(check) is not None for check in results.checks):
        _print(f"In {without_launch} of these checks, no Triton kernel was launched.")
    _print_ending(results, page)


def summarise(results: Results, page: Path | None = None) -> None:
    """Prints every finding, and then the verdict of each check."""
    checks = results.checks
    for check in checks:
        for finding in check.findings:
            _print_finding(check, finding)
    for reason in dict.fromkeys(check.reason for check in checks if check.is_setup_error):
        print_stderr(f"error: {reason}")
    if all(check.is_setup_error for check in checks):
        return
    for check in checks:
        line = f" {check.operator} {check.implementation}"
        if check.verdict != "not_run":
            line += f": {check.cases} cases on {ran_on(check)}, {check.seconds:.1f} s"
        _print(_marked(f"{check.verdict:5}"), line)
        if check.reason and not check.is_setup_error:
            _print(f"      {check.reason}")
        for label, text in facts_of(check):
            _print((f"      {label}: {text}", "yellow" if label in _WARNING_LABELS else "dim"))
    _print_ending(results, page)
