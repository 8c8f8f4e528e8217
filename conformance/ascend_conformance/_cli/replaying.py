"""The `replay` command."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ascend_conformance._cli import stages, terminal
from ascend_conformance._cli.debugging import debug_case
from ascend_conformance._config.project import Project, find_project
from ascend_conformance._errors import UsageError
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case, read_case
from ascend_conformance._model.plan import Job, Plan
from ascend_conformance._operators import OPERATORS, own_name
from ascend_conformance._output.folder import ReportFolder
from ascend_conformance._output.recorder import Recorder
from ascend_conformance._output.retrying import is_built_in_case
from ascend_conformance._planning import make_jobs
from ascend_conformance._pytest.gateways import Workers


def _require_valid(case: Case, path: Path) -> None:
    """Refuses a case that a built-in operator does not have, and names the axes that are wrong."""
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
    """Leaves out the user's operator that has this built-in operator's name."""
    return dataclasses.replace(project, jobs=[job for job in project.jobs if job.operator != own_name(operator)])


def _jobs(path: Path, operator: str | None, implementations: Sequence[str]) -> list[Job]:
    """Gives a job for each implementation. The case names its operator, but never says what to import."""
    case = read_case(path)
    project = find_project(Path(), is_needed=not implementations)
    if operator is None and case.operator not in {*OPERATORS, *(job.operator for job in project.jobs)}:
        raise UsageError(f"{path} is a case of {case.operator!r}; say where that is declared: --operator FILE.py:NAME")
    if is_built_in_case(case):
        project = _without_own(project, case.operator)
    jobs = make_jobs([operator or case.operator], implementations, (), project, target=None)
    # A user's operator has saved cases under its bare name, from before a built-in took that name.
    names = {case.operator} if is_built_in_case(case) else {case.operator, own_name(case.operator)}
    matching = [job for job in jobs if job.operator in names]
    if not matching:
        raise UsageError(f"{path} is a case of {case.operator}, not of {jobs[0].operator}")
    matching = [job for job in matching if job.operator == matching[0].operator]
    if matching[0].declaration is None:
        _require_valid(case, path)
        case = Space.of(OPERATORS[case.operator]).completed(case)
    case = replace(case, operator=matching[0].operator)
    # A project may list one implementation with several domains, which do not matter here.
    by_implementation = {job.implementation: replace(job, only=[], case=case) for job in matching}
    return list(by_implementation.values())


def replay_command(
    options: stages.Options, case: Path, operator: str | None, debugs: bool, folder: ReportFolder | None
) -> int:
    """Runs one stored case, and gives the exit code."""
    settings = stages.settings_of(dataclasses.replace(options, cases=1))
    jobs = _jobs(case, operator, options.implementations)
    if debugs:
        if len(jobs) != 1 or folder:
            raise UsageError("--pdb takes one --impl, and no --out")
        return debug_case(jobs[0], settings)
    shown = {"replayed": str(case), "strict": settings.strict}
    recorder = Recorder(folder, shown, options.implementations, warn=terminal.print_stderr)
    stages.execute(Plan(settings, jobs), Workers(), recorder)
    return stages.conclude(options, recorder, recorder.checks)
