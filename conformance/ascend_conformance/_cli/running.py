"""The `run` command."""

from ascend_conformance._cli import stages, summary, terminal
from ascend_conformance._engine.events import CheckProgressed, Emit, Event
from ascend_conformance._errors import UsageError
from ascend_conformance._model.plan import Plan, in_parts
from ascend_conformance._output.folder import ReportFolder
from ascend_conformance._output.recorder import Recorder
from ascend_conformance._planning import with_saved_cases


def _first_error_printer() -> Emit:
    """Gives a listener that prints the run's first new error at once."""
    has_printed = False

    def listen(event: Event) -> None:
        nonlocal has_printed
        errors = [finding for finding in event.check.findings if finding.severity == "error" and not finding.known]
        if errors and isinstance(event, CheckProgressed) and not has_printed:
            has_printed = True
            summary.print_early(event.check, errors[0])

    return listen


def run_command(options: stages.Options, folder: ReportFolder) -> int:
    """Runs the checks, or one shard of them, and gives the exit code."""
    settings, jobs, required, known_file = stages.prepare(options)
    jobs = with_saved_cases(jobs, folder.path, terminal.print_stderr)
    parts = [part for job in jobs for part in in_parts(job, settings.cases)]
    if shard := options.shard:
        if shard.number > len(parts):
            raise UsageError(f"shard {shard} is empty, since the run has only {len(parts)} parts to share")
        parts = parts[shard.number - 1 :: shard.total]
        required &= {name for part in parts for name in (part.operator, part.implementation)}
    workers = stages.choose_workers(options, settings, len(parts))
    shown = stages.shown_settings(settings, jobs, shard)
    recorder = Recorder(folder, shown, required, warn=terminal.print_stderr, known_file=known_file)
    stages.execute(Plan(settings, parts), workers, recorder, _first_error_printer())
    return stages.conclude(options, recorder, recorder.checks)
