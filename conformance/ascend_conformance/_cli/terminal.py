"""Prints lines and progress bars."""

import contextlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from ascend_conformance._model.plan import Plan
from ascend_reports.internal import printable

# A text, or a text and its style.
Part = str | tuple[str, str]
_STYLES = {"pass": "bold green", "fail": "bold red", "error": "bold red"}


def print_line(*parts: Part, stderr: bool = False) -> None:
    """Prints one line. Nothing in its text can act on the terminal."""
    line = Text()
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        line.append(printable(text), style)
    encoding = sys.stdout.encoding or "utf-8"
    line.plain = line.plain.encode(encoding, "replace").decode(encoding)
    Console(stderr=stderr, soft_wrap=True, highlight=False).print(line)


def marked(word: str) -> tuple[str, str]:
    """Gives a verdict or a severity its colour."""
    return word, _STYLES.get(word.strip(), "bold yellow")


def print_stdout(message: str) -> None:
    print_line(message)


def print_stderr(message: str) -> None:
    print_line(message, stderr=True)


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
