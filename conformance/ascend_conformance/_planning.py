"""Turns what a user asks for into settings and jobs."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ascend_conformance._config.known import read_known
from ascend_conformance._config.project import Project
from ascend_conformance._environment import sign_of_cann
from ascend_conformance._errors import UsageError
from ascend_conformance._generation.space import Space
from ascend_conformance._model.clauses import is_about, split_clauses
from ascend_conformance._model.domain import Domain
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._naming import builtin_ascend_c_kernel, builtin_kernel, resolved, split_implementation
from ascend_conformance._operators import OPERATORS, operator_name, own_name
from ascend_conformance._output.retrying import cases_to_retry
from ascend_kernels import ascendc
from ascend_sim import SetupError
from ascend_sim.internal import describe_front_ends, find_chip


def resolve_settings(asked: Settings, announce: Callable[[str], None]) -> Settings:
    """Checks the installation and the chip's name, and chooses the target if it is `auto`."""
    try:
        describe_front_ends()  # Raises if an installation is broken.
        soc = find_chip(asked.soc).name
    except (SetupError, ValueError) as error:
        raise UsageError(str(error)) from None
    target = asked.target
    if target == "auto":
        target = "sim"
        if sign := sign_of_cann():
            announce(f"{sign}, so the target is npu")
            target = "npu"
    return replace(asked, target=target, soc=soc)


def named_operator(text: str, project: Project) -> tuple[str, str | None]:
    """Gives an operator's name, and where it is declared unless it is built in. The project's own come first."""
    if ":" in text:
        split_implementation(text)
        return operator_name(text), text
    declarations = {job.operator: job.declaration for job in reversed(project.jobs) if job.declaration}
    name = text if text in declarations else operator_name(text)
    if own_name(name) in declarations:
        name = own_name(name)
    return name, declarations.get(name)


def _are_other_files(first: str | None, second: str | None) -> bool:
    """True if two declarations surely differ. A file can also be named as a module, so that takes two files."""
    if first is None or second is None:
        return False
    sources = [split_implementation(text)[0] for text in (first, second)]
    return all(isinstance(source, Path) for source in sources) and resolved(first, Path()) != resolved(second, Path())


def _jobs_for(text: str, implementations: Sequence[str], project: Project, target: str | None) -> list[Job]:
    """Gives the jobs of one operator: for the implementations given, or those listed, or else the built-in ones."""
    name, declaration = named_operator(text, project)
    listed = [job for job in project.jobs if job.operator == name]
    if ":" in text:
        listed = [job for job in listed if not _are_other_files(job.declaration, text)]
    if implementations:
        jobs = []
        for given in implementations:
            split_implementation(given)
            # An implementation that the project lists keeps the domains that it has there.
            domains = [job.only for job in listed if resolved(job.implementation, Path()) == resolved(given, Path())]
            jobs += [Job(name, given, only, declaration) for only in domains or [[]]]
        return jobs
    if listed:
        return listed
    if project.jobs:
        raise UsageError(f"{project.path} lists no implementation of {name}: name one with --impl")
    if declaration:
        raise UsageError(f"there is no implementation of {name}: name one with --impl")
    jobs = [Job(name, builtin_kernel(name))]
    if target in ("sim", "npu") and name in ascendc.__all__:
        jobs.append(Job(name, builtin_ascend_c_kernel(name)))
    if target == "npu":
        jobs += [Job(name, f"ascend_kernels.npu:{adapter}") for adapter in OPERATORS[name].details.npu_adapters]
    return jobs


def _restricted(jobs: list[Job], clause: str) -> list[Job]:
    """Adds an `--only` clause to the jobs whose operator has its axis."""
    # Only a child process knows the axes of a user's operator.
    concerned = [job for job in jobs if job.declaration or is_about(clause, OPERATORS[job.operator].axes)]
    # If no operator has the axis, the first one says so.
    concerned = concerned or jobs
    for job in concerned:
        if job.declaration:
            continue
        try:
            Domain.of(OPERATORS[job.operator].axes, [*job.only, clause])
        except UsageError as error:
            raise UsageError(f"--only, for {job.operator}: {error}") from None
    return [replace(job, only=[*job.only, clause]) if job in concerned else job for job in jobs]


def _has_no_case(job: Job) -> bool:
    """Says whether `--only` leaves nothing for one of our Ascend C kernels, which may have fewer dtypes and options."""
    if job.implementation != builtin_ascend_c_kernel(job.operator) or not job.only:
        return False
    operator = OPERATORS[job.operator]
    function = getattr(ascendc, job.operator)
    unsupported = operator.unsupported_options(list(inspect.signature(function).parameters))
    try:
        space = Space.of(operator, [getattr(function, "only", ""), *job.only], unsupported)
    except UsageError:
        return True
    return space.closest_valid_case({}) is None


def make_jobs(
    operators: Sequence[str], implementations: Sequence[str], only: Sequence[str], project: Project, target: str | None
) -> list[Job]:
    """Makes the jobs of a run. Without implementations, it takes the project's, or else this package's kernels.

    Those are all that `target` can run. With no target, they are one for each operator.
    """
    if implementations and len({named_operator(text, project) for text in operators}) != 1:
        raise UsageError(f"--impl needs exactly one operator, from: {', '.join(OPERATORS)}")
    if operators or not project.jobs:
        jobs = [job for text in operators or OPERATORS for job in _jobs_for(text, implementations, project, target)]
    else:
        names = dict.fromkeys(job.operator for job in project.jobs)
        jobs = [job for name in names for job in project.jobs if job.operator == name]
    for clause in split_clauses(only):
        jobs = _restricted(jobs, clause)
    if not implementations and not project.jobs:
        jobs = [job for job in jobs if not _has_no_case(job)]
    return _distinct(jobs)


def _distinct(jobs: Sequence[Job]) -> list[Job]:
    """Drops jobs that are listed twice."""
    distinct: dict[tuple[str, ...], Job] = {}
    for job in jobs:
        twin = distinct.setdefault(job.identity, job)
        if _are_other_files(twin.declaration, job.declaration):
            raise UsageError(
                f"{twin.declaration} and {job.declaration} have one name and one implementation, "
                "so their results could not be told apart; rename one of them"
            )
    return list(distinct.values())


def with_known(jobs: Sequence[Job], path: Path | None, project: Project) -> list[Job]:
    """Gives each job its entries from the known-failure file, which is `path` or else the project's."""
    path = path or project.known
    entries = read_known(path, {job.operator for job in (*jobs, *project.jobs)}) if path else []
    return [replace(job, known=[entry.known for entry in entries if entry.covers(job)]) for job in jobs]


def with_saved_cases(jobs: Sequence[Job], out: Path, warn: Callable[[str], None]) -> list[Job]:
    """Gives each job the cases that earlier runs saved in `out`."""
    operators = sorted({job.operator for job in jobs})
    saved = {operator: cases_to_retry(out, operator, operators, warn) for operator in operators}
    return [replace(job, kept=saved[job.operator]) for job in jobs]
