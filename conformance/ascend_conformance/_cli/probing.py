"""The `init OPERATOR` command. It finds the domain in which an implementation works, and proposes its entry."""

import contextlib
import json
import sys
from pathlib import Path

from msgspec.structs import replace

from ascend_conformance._cli import stages, summary, terminal
from ascend_conformance._cli.exit_codes import exit_code
from ascend_conformance._config.project import find_project
from ascend_conformance._engine.events import CheckFinished, Event, Exclusion
from ascend_conformance._engine.runs import run_in_this_process
from ascend_conformance._model.plan import Job, Plan, Settings
from ascend_conformance._naming import rebased
from ascend_reports import Results

_MOST_ROUNDS = 8


def _check(job: Job, settings: Settings, cores: int) -> tuple[CheckFinished, str | None]:
    """Runs one check. Gives its last event, and what stopped it early, if anything did."""
    finished: list[CheckFinished] = []

    def listen(number: int, event: Event) -> None:
        if isinstance(event, CheckFinished):
            finished.append(event)

    stopped = run_in_this_process(Plan(settings, [job]), listen, cores)
    return finished[-1], stopped


def _probe(job: Job, settings: Settings, cores: int) -> tuple[Results, dict[str, Exclusion]]:
    """Narrows the domain for as long as that helps. Gives the last results, and the reason for each clause."""
    left_out: dict[str, Exclusion] = {}
    for round_number in range(1, _MOST_ROUNDS + 1):
        only = [*job.only, *left_out]
        terminal.print_stderr(f"Trying {job.implementation} with {' '.join(only) or 'all inputs'}")
        event, stopped = _check(replace(job, only=only), settings, cores)
        new: dict[str, Exclusion] = {}
        for exclusion in event.exclusions:
            if exclusion.clause not in only:
                new.setdefault(exclusion.clause, exclusion)
        # The entry must state the domain that the last results are about.
        if stopped or not new or round_number == _MOST_ROUNDS:
            break
        left_out |= new
    return Results(checks=[event.check], incomplete=stopped), left_out


def _entry(job: Job, left_out: dict[str, Exclusion], folder: Path) -> str:
    """Writes the entry, under a comment for each clause that says why it is there."""
    lines = []
    for clause, exclusion in left_out.items():
        lines.append(f"# {clause} leaves out this {' '.join(exclusion.reason.split())}")
        lines.append(f"#   smallest case: {exclusion.case_summary}")
    fields = {
        "operator": rebased(job.declaration, Path(), folder) if job.declaration else job.operator,
        "implementation": rebased(job.implementation, Path(), folder),
        "only": " ".join([*job.only, *left_out]),
    }
    lines.append("[[tool.ascend-conformance.implementations]]")
    # JSON's strings are TOML's too.
    lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items() if value]
    return "\n".join(lines)


def probe_command(options: stages.Options) -> int:
    """Prints an entry for each implementation, and gives the exit code of their last checks. It writes no file."""
    prepared = stages.prepare(options)
    project_file = find_project(Path(), is_needed=False).path
    folder = project_file.parent if project_file else Path()
    checks = []
    for job in prepared.jobs:
        results, left_out = _probe(job, prepared.settings, stages.cores_for_one_check(options, prepared.settings))
        (check,) = results.checks
        checks.append(check)
        with contextlib.redirect_stdout(sys.stderr):
            summary.summarise(results, is_verbose=options.is_verbose)
        if check.has_passed or check.verdict == "fail":
            terminal.print_stdout(_entry(job, left_out, folder))
        if check.verdict == "fail":
            terminal.print_stderr(
                "It still fails within this domain. Fix the findings above: no domain should hide them."
            )
        if results.incomplete:
            return exit_code(results)
    return exit_code(Results(checks=checks, required=sorted(prepared.required)))
