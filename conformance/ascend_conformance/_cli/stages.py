"""The stages of every command that runs checks: prepare, choose workers, execute, conclude."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from ascend_conformance._cli import summary, terminal
from ascend_conformance._cli.exit_codes import exit_code
from ascend_conformance._cli.interrupts import was_interrupted
from ascend_conformance._cli.values import Shard
from ascend_conformance._config.project import find_project
from ascend_conformance._engine.events import Emit, Event
from ascend_conformance._engine.runs import INTERRUPTED, Stop, run_in_this_process
from ascend_conformance._environment import CARDS_VARIABLE, visible_cards
from ascend_conformance._errors import UsageError
from ascend_conformance._model.plan import Job, Plan, Settings
from ascend_conformance._options import NOT_JUDGED, PROFILES
from ascend_conformance._output.commands import add_commands
from ascend_conformance._output.recorder import Recorder
from ascend_conformance._planning import make_jobs, resolve_settings, with_known
from ascend_conformance._pytest.gateways import Workers
from ascend_conformance._sandbox.processes import drop_early_server
from ascend_reports import Check

_PLAN_DIGITS = 12
_BYTES_FOR_EACH_CORE = 1 << 30


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that say what to check and how, as the user gave them. A command may lack those with defaults."""

    implementations: Sequence[str]
    target: str
    soc: str
    strict: bool
    timeout: float
    operators: Sequence[str] = ()
    only: Sequence[str] = ()
    cases: int | None = None
    profile: str = "quick"
    seed: int = 0
    known: Path | None = None
    exit_first: bool = False
    workers: int | None = None
    gateways: Sequence[str] = ()
    shard: Shard | None = None
    is_verbose: bool = False


class Prepared(NamedTuple):
    settings: Settings
    jobs: list[Job]
    required: set[str]  # operators and implementations that were asked for by name, and so must be checked
    known_file: Path | None


def settings_of(options: Options) -> Settings:
    asked = Settings(
        target=options.target,
        soc=options.soc,
        profile=options.profile,
        cases=options.cases or PROFILES[options.profile].cases,
        seed=options.seed,
        strict=options.strict,
        timeout=options.timeout,
        exit_first=options.exit_first,
    )
    return resolve_settings(asked, terminal.print_stderr)


def prepare(options: Options) -> Prepared:
    """Turns the options and the project's configuration into settings and jobs."""
    project = find_project(Path(), is_needed=not options.implementations)
    settings = settings_of(options)
    jobs = make_jobs(options.operators, options.implementations, options.only, project, settings.target)
    jobs = with_known(jobs, options.known, project)
    required: set[str] = set()
    if options.implementations or project.jobs:
        required.update(job.implementation for job in jobs)
    if options.operators:
        required.update(job.operator for job in jobs)
    return Prepared(settings, jobs, required, options.known or project.known)


def _usable_cores() -> int:
    """Counts the cores for which there is enough free memory."""
    that_fit: int = psutil.virtual_memory().available // _BYTES_FOR_EACH_CORE
    return max(min(len(os.sched_getaffinity(0)), that_fit), 1)


def cores_for_one_check(options: Options, settings: Settings) -> int:
    """Gives the cores that a check may use if no other runs beside it. On a device, one process has the card."""
    if settings.target != "sim":
        return 1
    return options.workers or _usable_cores()


def choose_workers(options: Options, settings: Settings, jobs: int) -> Workers:
    """Chooses the workers for that many jobs. For one worker or one job it gives none: this process does the work."""
    if options.gateways:
        if options.workers:
            raise UsageError("give either -j or --tx; --tx 2*popen adds two workers on this machine")
        return Workers.parse(options.gateways)
    usual = 1
    if settings.target == "sim":
        usual = _usable_cores()
    elif settings.target == "npu":
        usual = max(len(visible_cards()), 1)
        if options.workers and options.workers > usual:
            raise UsageError(f"-j {options.workers} needs a card for each worker: list them in {CARDS_VARIABLE}")
    count = min(options.workers or usual, jobs)
    if count <= 1:
        return Workers(cores=cores_for_one_check(options, settings))
    return Workers.parse([f"{count}*popen"])


def execute(plan: Plan, workers: Workers, recorder: Recorder, on_event: Emit = lambda event: None) -> str | None:
    """Runs one round of jobs. Gives what ended it early, if anything did."""
    recorder.begin_round(plan.jobs, plan.settings)
    with terminal.progress_bar(plan) as show_progress:

        def listen(number: int, event: Event) -> None:
            if recorder.out is not None:
                add_commands(event, plan.jobs[number], plan.settings, recorder.out)
            recorder.record(number, event)
            show_progress(number, event.check.cases)
            on_event(event)
            if was_interrupted():
                raise Stop(INTERRUPTED)

        if not workers:
            return run_in_this_process(plan, listen, workers.cores)
        drop_early_server()
        # Only a run on workers needs pytest.
        from ascend_conformance._pytest.scheduler import run_on_workers

        return run_on_workers(plan, workers, listen)


def shown_settings(settings: Settings, jobs: Sequence[Job], shard: Shard | None) -> dict[str, object]:
    """Gives the settings that results record."""
    shown: dict[str, object] = {
        "profile": settings.profile,
        "cases": settings.cases,
        "seed": settings.seed,
        "strict": settings.strict,
    }
    if shard:
        # The plan's digest tells which shards belong together. Shards of `fuzz` each have a seed of their own.
        work = (settings.target, settings.soc, shown | {"seed": None}, [job.identity for job in jobs])
        digest = hashlib.sha256(repr(work).encode(errors="backslashreplace")).hexdigest()
        shown["shard"] = str(shard)
        shown["plan"] = digest[:_PLAN_DIGITS]
    return shown


def conclude(options: Options, recorder: Recorder, checks: list[Check], incomplete: str | None = None) -> int:
    """Writes the last reports, prints the summary, and gives the exit code."""
    results = recorder.finish(checks, incomplete)
    page = recorder.out / "index.html" if recorder.out and recorder.is_saved else None
    summary.summarise(results, page, options.is_verbose)
    if not recorder.is_saved:
        terminal.print_stderr(f"error: {recorder.write_error}")
        return exit_code(results) or NOT_JUDGED
    return exit_code(results)
