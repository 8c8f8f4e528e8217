"""The `replay` command."""

import bdb
import contextlib
import faulthandler
import pdb
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any

import msgspec

from ascend_conformance._cli import stages, terminal
from ascend_conformance._config.project import Project, find_project
from ascend_conformance._engine.check import setup_of, space_of
from ascend_conformance._errors import BrokenDevice, CannotJudge, NotRunnable, UsageError
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Arguments, Case, read_case
from ascend_conformance._model.plan import Job, Plan, Settings
from ascend_conformance._operators import OPERATORS, own_name
from ascend_conformance._output.folder import ReportFolder
from ascend_conformance._output.recorder import Recorder
from ascend_conformance._output.retrying import is_built_in_case
from ascend_conformance._planning import make_jobs, make_settings
from ascend_conformance._pytest.front import Workers
from ascend_conformance._sandbox.case_runner import Call
from ascend_conformance._sandbox.session import start
from ascend_conformance._sandbox.tracebacks import users_frames
from ascend_sim import SetupError


def _require_valid(case: Case, path: Path) -> None:
    space = Space.of(OPERATORS[case.operator])
    if case not in space:
        try:
            case = space.completed(case)
            valid = (space.changed(case, {}) or case).axes
        except ValueError:
            valid = {}
        wrong = sorted(name for name in valid.keys() | case.axes.keys() if valid.get(name) != case.axes.get(name))
        raise UsageError(
            f"{path} is not a valid case of {case.operator}: check {', '.join(wrong) or 'its sizes'}. "
            "If it is a case of your own operator, give --operator FILE.py:NAME"
        )


def _without_own(project: Project, operator: str) -> Project:
    return replace(project, jobs=[job for job in project.jobs if job.operator != own_name(operator)])


def _jobs(path: Path, operator: str | None, implementations: Sequence[str]) -> list[Job]:
    """The case names its operator, but never says what to import."""
    case = read_case(path)
    project = find_project(Path(), is_needed=not implementations)
    if operator is None and case.operator not in {*OPERATORS, *(job.operator for job in project.jobs)}:
        raise UsageError(f"{path} is a case of {case.operator!r}; say where that is declared: --operator FILE.py:NAME")
    if is_built_in_case(case):
        project = _without_own(project, case.operator)
    jobs = make_jobs([operator or case.operator], implementations, (), project, "sim")
    # A user's operator has saved cases under its bare name, from before a built-in took that name.
    names = {case.operator} if is_built_in_case(case) else {case.operator, own_name(case.operator)}
    if not (matching := [job for job in jobs if job.operator in names]):
        raise UsageError(f"{path} is a case of {case.operator}, not of {jobs[0].operator}")
    matching = [job for job in matching if job.operator == matching[0].operator]
    if matching[0].declaration is None:
        _require_valid(case, path)
        case = Space.of(OPERATORS[case.operator]).completed(case)
    case = msgspec.structs.replace(case, operator=matching[0].operator)
    return list({job.implementation: msgspec.structs.replace(job, only=[], case=case) for job in matching}.values())


def _look(arguments: Arguments, expected: dict[str, Any], returned: object) -> None:
    pdb.set_trace(header="The call has returned. Here are `arguments`, `returned`, and `expected` by name.")
    return  # the debugger stops on this line, and so in this frame


def _debug(job: Job, settings: Settings) -> int:
    """In this process, so that the debugger and any `breakpoint()` have the terminal."""
    assert job.case is not None
    faulthandler.enable()
    calls: list[tuple[Arguments, Call]] = []
    try:
        trial, loaded = start(setup_of(job, settings), lambda activity: None)
        case = space_of(job, loaded).completed(job.case)
        outcome = replace(trial, on_call=lambda *call: calls.append(call)).run(case)
    except (SetupError, NotRunnable, BrokenDevice, CannotJudge) as error:
        raise UsageError(str(error)) from None
    for observation in outcome.observations:
        place = f" at {observation.location}" if observation.location else ""
        terminal.tell(f"{observation.severity} {observation.kind}{place}: {observation.message}")
    if not outcome.observations:
        terminal.tell(outcome.reason or f"The case passes on {loaded.device}.")
        return 2 if outcome.reason else 0
    arguments, call = calls[-1]
    traceback = None
    for frame in reversed(users_frames(call.error) if call.error else []):
        traceback = TracebackType(traceback, frame.tb_frame, frame.tb_lasti, frame.tb_lineno)
    if traceback is not None:
        pdb.post_mortem(traceback)
    else:
        inputs = {
            n: x.cpu() if hasattr(x, "cpu") else x for n, x in arguments.items() if n in trial.operator.arguments(case)
        }
        expected = () if case.invalid else trial.operator.expect(**inputs)
        with contextlib.suppress(bdb.BdbQuit):
            _look(arguments, {each.name: each.value for each in expected}, call.returned)
    return int(any(settings.fails_on(observation.severity) for observation in outcome.observations))


def replay_command(
    case: Path,
    operator: str | None,
    implementations: Sequence[str],
    debugs: bool,
    folder: ReportFolder | None,
    **options: Any,
) -> int:
    settings = make_settings(terminal.say, cases=1, **options)
    jobs = _jobs(case, operator, implementations)
    if debugs:
        if len(jobs) != 1 or folder:
            raise UsageError("--pdb takes one --impl, and no --out")
        return _debug(jobs[0], settings)
    recorder = Recorder(folder, {"replayed": str(case), "strict": settings.strict}, implementations, warn=terminal.say)
    stages.execute(Plan(settings, jobs), Workers({}), recorder)
    return stages.conclude(recorder, recorder.checks, None)
