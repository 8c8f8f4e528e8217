"""The stages of every command that runs checks: prepare, choose workers, execute, conclude."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ascend_conformance._cli import terminal
from ascend_conformance._cli.exit_codes import exit_code
from ascend_conformance._cli.interrupts import was_interrupted
from ascend_conformance._config.project import find_project
from ascend_conformance._engine.updates import CheckUpdate
from ascend_conformance._environment import CARDS_VARIABLE, visible_cards
from ascend_conformance._errors import UsageError
from ascend_conformance._model.plan import Job, Plan, Settings
from ascend_conformance._output.commands import add_commands
from ascend_conformance._output.recorder import Recorder
from ascend_conformance._planning import make_jobs, make_settings, with_known
from ascend_conformance._pytest.front import INTERRUPTED, Stop, Workers, run_plan
from ascend_reports import Check

Shard = tuple[int, int] | None


def choose_workers(settings: Settings, count: int | None, gateways: Sequence[str], jobs: int) -> Workers:
    if gateways:
        if count:
            raise UsageError("give either -j or --tx; --tx 2*popen adds two workers on this machine")
        return Workers.of(gateways)
    usual = len(os.sched_getaffinity(0)) if settings.target == "sim" else 1
    if settings.target == "npu":
        usual = max(len(visible_cards()), 1)
        if (count or 1) > usual:
            raise UsageError(f"-j {count} needs a card for each worker: list them in {CARDS_VARIABLE}")
    count = min(count or usual, jobs)
    return Workers.of([f"{count}*popen"] * (count > 1))


def execute(
    plan: Plan, workers: Workers, recorder: Recorder, listen: Callable[[CheckUpdate], None] = lambda account: None
) -> str | None:
    """Runs one round. Gives what ended it early, if anything did."""
    recorder.begin_round(plan.jobs, plan.settings)
    with terminal.progress_bar(plan) as progress:

        def note(number: int, account: CheckUpdate) -> None:
            if recorder.out is not None:
                add_commands(account, plan.jobs[number], plan.settings, recorder.out)
            recorder.note(number, account)
            progress(number, account.check.cases)
            listen(account)
            if was_interrupted():
                raise Stop(INTERRUPTED)

        return run_plan(plan, workers, note)


def prepare(options: dict[str, Any]) -> tuple[Settings, list[Job], set[str]]:
    """Takes the options that say what to check. Also gives the names that must not go unchecked."""
    operators, implementations, only = (options.pop(name) for name in ("operators", "implementations", "only"))
    known, project = options.pop("known"), find_project(Path(), is_needed=not implementations)
    settings = make_settings(terminal.say, **options)
    jobs = with_known(make_jobs(operators, implementations, only, project, settings.target), known, project)
    named = {job.implementation for job in jobs if implementations or project.jobs}
    return settings, jobs, named | {job.operator for job in jobs if operators}


def shown_settings(settings: Settings, jobs: Sequence[Job], shard: Shard) -> dict[str, Any]:
    shown = {name: getattr(settings, name) for name in ("profile", "cases", "seed", "strict")}
    if shard:
        # Tells which shards belong together.
        work = (settings.target, settings.soc, shown | {"seed": None}, [job.identity for job in jobs])
        plan = hashlib.sha256(repr(work).encode(errors="backslashreplace")).hexdigest()
        shown |= {"shard": f"{shard[0]}/{shard[1]}", "plan": plan[:12]}
    return shown


def conclude(recorder: Recorder, checks: list[Check], incomplete: str | None) -> int:
    results = recorder.finish(checks, incomplete)
    terminal.summarise(results, recorder.out / "index.html" if recorder.out and recorder.is_saved else None)
    if not recorder.is_saved:
        terminal.say(f"error: {recorder.write_error}")
    return exit_code(results) or (0 if recorder.is_saved else 2)
