"""Runs the quick profile on a mutant, with `--strict` and `-x`."""

import functools
from pathlib import Path

from mutants import KERNELS, Mutant, write_loader

from ascend_conformance._engine.check import run_check
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._sandbox.processes import ForkServer
from ascend_reports import Check

_server = functools.cache(ForkServer)


def check(mutant: Mutant | None, operator: str, folder: Path, seed: int) -> Check:
    loader = write_loader(mutant, folder / operator)
    # Huawei's compiler would take most of the time. It can only add findings, so the figure is a lower bound.
    settings = Settings(seed=seed, strict=True, exit_first=True, compiles=False)
    return run_check(Job(operator, f"{loader}:{operator}"), settings, _server()).check


def control(operator: str, folder: Path, seed: int) -> list[str]:
    """Gives the lines that the operator never runs."""
    result = check(None, operator, folder, seed)
    if result.verdict != "pass":
        raise SystemExit(f"error: {operator} must pass unchanged: {result.reason or result.findings[0].message}")
    return [line.removeprefix(f"{KERNELS}/") for line in result.lines_never_run]


def outcome(mutant: Mutant, operators: list[str], folder: Path, seed: int) -> str:
    result = "survived"
    for operator in operators:
        checked = check(mutant, operator, folder, seed)
        if checked.verdict == "fail":
            kind = checked.findings[0].kind
            return "invalid" if kind == "compile-error" else f"killed: {kind} in case {checked.cases} of {operator}"
        if checked.verdict != "pass":
            result = f"survived: {checked.reason}"
    return result
