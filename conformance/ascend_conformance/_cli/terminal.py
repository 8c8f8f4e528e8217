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
from ascend_reports.text import details_of, facts_of, launch_remark, printable, ran_on

_STYLES = {"pass": "bold green", "fail": "bold red", "error": "bold red"}
_WARNING_LABELS = ("known failure", "no kernel")


def _print(*parts: str | tuple[str, str], stderr: bool = False) -> None:
    styled = [(printable(part), "") if isinstance(part, str) else (printable(part[0]), part[1]) for part in parts]
    text, encoding = Text.assemble(*styled), sys.stdout.encoding or "utf-8"
    text.plain = text.plain.encode(encoding, "replace").decode(encoding)
    Console(stderr=stderr, soft_wrap=True, highlight=False).print(text)


def _marked(word: str) -> tuple[str, str]:
    return word, _STYLES.get(word.strip(), "bold yellow")


def tell(message: str) -> None:
    _print(message)


def say(message: str) -> None:
    _print(message, stderr=True)


@contextlib.contextmanager
def progress_bar(plan: Plan) -> Iterator[Callable[[int, int], None]]:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        total = plan.settings.cases if plan.jobs[0].seconds is None else None
        checks = {job.identity: job.operator for job in plan.jobs}
        tasks, judged = (
            {key: bar.add_task(printable(name), total=total) for key, name in checks.items()},
            Counter[int](),
        )

        def update(number: int, cases: int) -> None:
            bar.advance(tasks[plan.jobs[number].identity], cases - judged[number])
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
        marked = excerpt.lines[excerpt.marked_line - excerpt.first_line :][:1]
        _print(("  at ", "dim"), excerpt.location, *((f"\n      {line.strip()}", "cyan") for line in marked))
    for label, text in details_of(finding):
        _print((f"  {label}: ", "dim"), text)
    if finding.known_entry:
        _print(
            ("  to excuse it, add this to the file for --known:\n", "dim"),
            (textwrap.indent(finding.known_entry, "    "), "dim"),
        )
    _print()


def _print_ending(results: Results, page: Path | None) -> None:
    if results.incomplete:
        _print(_marked("incomplete"), f": {results.incomplete}")
    if page is not None:
        _print(f"Report: {page.absolute()}")


def headline(results: Results, page: Path) -> None:
    counts = Counter(check.verdict for check in results.checks)
    _print(_marked(results.verdict), f": {', '.join(f'{n} {verdict}' for verdict, n in counts.items()) or 'no checks'}")
    if without_launch := sum(launch_remark(check) is not None for check in results.checks):
        _print(f"In {without_launch} of these checks, no Triton kernel was launched.")
    _print_ending(results, page)


def summarise(results: Results, page: Path | None = None) -> None:
    checks = results.checks
    for check in checks:
        for finding in check.findings:
            _print_finding(check, finding)
    for reason in dict.fromkeys(check.reason for check in checks if check.is_setup_error):
        say(f"error: {reason}")
    if all(check.is_setup_error for check in checks):
        return
    for check in checks:
        ran = f": {check.cases} cases on {ran_on(check)}, {check.seconds:.1f} s" if check.verdict != "not_run" else ""
        _print(_marked(f"{check.verdict:5}"), f" {check.operator} {check.implementation}{ran}")
        if check.reason and not check.is_setup_error:
            _print(f"      {check.reason}")
        for label, text in facts_of(check):
            _print((f"      {label}: {text}", "yellow" if label in _WARNING_LABELS else "dim"))
    _print_ending(results, page)
