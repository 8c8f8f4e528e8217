"""The `run` and `replay` commands."""

import datetime
import os
import shlex
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ascend_conformance._cases.case import read_case
from ascend_conformance._cases.domain import Domain, axes_named, split_clauses
from ascend_conformance._cases.space import Space
from ascend_conformance._cli import DEFAULT_SOC, terminal
from ascend_conformance._environment import CARDS_VARIABLE, installed_versions, sign_of_cann, visible_cards
from ascend_conformance._errors import UsageError
from ascend_conformance._operator import Operator
from ascend_conformance._operators import OPERATORS, find_operator
from ascend_conformance._plan import PROFILES, Job, Plan, Settings, own_kernel, split_implementation
from ascend_conformance._pytest.front import run_plan
from ascend_reports import Check, Results, write_reports
from ascend_reports._folder import as_json, replace_file
from ascend_sim import SetupError
from ascend_sim._cache import digest
from ascend_sim._chips import find_chip
from ascend_sim._frontend.installation import find_installation


def make_settings(target: str, soc: str, **others: Any) -> Settings:
    try:
        find_installation()
        soc = find_chip(soc).name
    except (SetupError, ValueError) as error:
        raise UsageError(str(error)) from None
    if target == "auto":
        target = "npu" if (sign := sign_of_cann()) else "sim"
        if sign:
            terminal.say(f"{sign}, so the target is npu")
    return Settings(target=target, soc=soc, **others)


def _implementations(operator: Operator, given: Sequence[str], target: str = "sim") -> list[str]:
    for text in given:
        split_implementation(text)
    adapters = [f"ascend_kernels.npu:{name}" for name in operator.on_npu if target == "npu"]
    return list(dict.fromkeys(given)) or [own_kernel(operator.name), *adapters]


def make_jobs(
    operators: Sequence[Operator], implementations: Sequence[str], only: Sequence[str], target: str
) -> list[Job]:
    """A clause applies to the operators that have its axis."""
    if implementations and len(operators) != 1:
        raise UsageError(f"--impl needs exactly one operator, from: {', '.join(OPERATORS)}")
    clauses: dict[str, list[str]] = {operator.name: [] for operator in operators}
    domains = {operator.name: Domain(operator.axes) for operator in operators}
    for clause in split_clauses(only):
        for operator in [each for each in operators if axes_named(clause.partition("=")[0], each.axes)] or operators:
            try:
                domains[operator.name].restrict(clause)
            except UsageError as error:
                raise UsageError(f"--only, for {operator.name}: {error}") from None
            clauses[operator.name].append(clause)
    return [
        Job(each.name, text, clauses[each.name])
        for each in operators
        for text in _implementations(each, implementations, target)
    ]


def _prepare_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise UsageError(f"cannot write reports to {out}: {error.strerror}") from None


def _store_cases(checks: Sequence[Check], settings: Settings, out: Path) -> None:
    flags = ["--target", settings.target, *["--soc", settings.soc] * (settings.soc != DEFAULT_SOC)]
    for check in checks:
        for finding in (finding for finding in check.findings if finding.case):
            path = out / "cases" / f"{check.operator}-{digest(finding.case)[:10]}.json"
            strict = ["--strict"] * (finding.severity == "warning")
            finding.replay = shlex.join(
                ["ascend-conformance", "replay", str(path), "--impl", check.implementation, *flags, *strict]
            )
            path.parent.mkdir(exist_ok=True)
            replace_file(path, as_json(finding.case))


def execute(plan: Plan, workers: int | None) -> list[Check]:
    usual = len(os.sched_getaffinity(0)) if plan.settings.target == "sim" else 1
    if plan.settings.target == "npu":
        usual = max(len(visible_cards()), 1)
        if (workers or 1) > usual:
            raise UsageError(f"-j {workers} needs a card for each worker: list them in {CARDS_VARIABLE}")
    with terminal.progress_bar(plan) as progress:
        return run_plan(plan, min(workers or usual, len(plan.jobs)), progress)


def exit_code(checks: Sequence[Check], named: Collection[str] = ()) -> int:
    """What an installation cannot run is excused, unless it was asked for by name or nothing else ran."""
    if any(check.verdict == "fail" for check in checks):
        return 1
    passed = [check for check in checks if check.verdict in ("pass", "known")]
    is_undecided = any(check.verdict == "inconclusive" or check.is_setup_error for check in checks)
    ran = {name for check in passed for name in (check.operator, check.implementation)}
    return 0 if passed and not is_undecided and ran.issuperset(named) else 2


def run_command(
    operators: Sequence[str],
    implementations: Sequence[str],
    only: Sequence[str],
    profile: str,
    cases: int | None,
    workers: int | None,
    out: Path,
    **options: Any,
) -> int:
    chosen = {operator.name: operator for operator in map(find_operator, operators)} or OPERATORS
    settings = make_settings(profile=profile, cases=cases or PROFILES[profile].cases, **options)
    jobs = make_jobs(list(chosen.values()), implementations, only, settings.target)
    _prepare_folder(out)
    created = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
    checks = execute(Plan(settings, jobs), workers)
    shown = {name: getattr(settings, name) for name in ("profile", "cases", "seed", "strict")}
    try:
        _store_cases(checks, settings, out)
        page = write_reports(
            Results(checks=checks, created=created, settings=shown, versions=installed_versions()), out
        )
    except OSError as error:
        terminal.summarise(checks)
        terminal.say(f"error: cannot write reports to {out}: {error.strerror}")
        return exit_code(checks) or 2
    terminal.summarise(checks, page.absolute())
    return exit_code(checks, [*implementations, *(chosen if operators else ())])


def replay_command(case: Path, implementations: Sequence[str], **options: Any) -> int:
    stored = read_case(case)
    operator = find_operator(stored.operator)
    try:
        nearest = Space(operator, Domain(operator.axes)).changed(stored, {})
    except ValueError:
        nearest = None
    if nearest != stored:
        valid = nearest.axes if nearest else {}
        wrong = sorted(name for name in valid.keys() | stored.axes.keys() if valid.get(name) != stored.axes.get(name))
        raise UsageError(f"{case} is not a valid case of {operator.name}: check {', '.join(wrong) or 'its operator'}")
    settings = make_settings(profile="quick", cases=1, seed=0, exit_first=False, **options)
    checks = execute(
        Plan(settings, [Job(operator.name, text, [], stored) for text in _implementations(operator, implementations)]),
        1,
    )
    terminal.summarise(checks)
    return exit_code(checks, implementations)
