"""The `check_conformance` fixture: a check as one line of a project's own tests."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest
from msgspec.structs import replace

from ascend_conformance._config.project import find_project
from ascend_conformance._engine.check import run_check
from ascend_conformance._engine.updates import CheckUpdate
from ascend_conformance._errors import UsageError
from ascend_conformance._options import DEFAULT_SOC
from ascend_conformance._output.commands import add_commands
from ascend_conformance._output.sessions import session_folder
from ascend_conformance._planning import make_jobs, make_settings, with_kept, with_known
from ascend_conformance._pytest.servers import server_of
from ascend_reports import Check
from ascend_reports.text import as_text, name_of, printable

Named = str | Callable[..., Any]


def _name(thing: Named, test_file: Path) -> str:
    """A child process imports it anew, so it must have a name in a module."""
    if isinstance(thing, str):
        source, _, name = thing.rpartition(":")
        return f"{os.path.relpath(beside)}:{name}" if os.path.isfile(beside := test_file.parent / source) else thing
    defining = inspect.getmodule(inspect.unwrap(thing))
    for module in filter(
        None, [defining, *(m for m in list(sys.modules.values()) if vars(m).get("__file__") == str(test_file))]
    ):
        name = next((name for name, value in vars(module).items() if value is thing), "")
        if name and (file := vars(module).get("__file__")):
            is_in_package = not file.endswith(".py") or Path(file).with_name("__init__.py").exists()
            return f"{module.__name__ if is_in_package else os.path.relpath(file)}:{name}"
    raise UsageError(f"{thing!r} must have a name at the top level of a module, where a child process can find it")


def _claim_early(config: pytest.Config, out: Path) -> None:
    """A session that is killed during its first check must not leave an earlier session's pass behind."""
    # Under xdist, the folder is the controller's.
    if not hasattr(config, "workerinput") and out.is_dir():
        config.add_cleanup(session_folder(out).close)


def make_checker(request: pytest.FixtureRequest, accounts: list[str]) -> Callable[..., Check]:
    option = request.config.option

    def check(
        operator: Named,
        implementation: Named,
        *,
        only: str | Sequence[str] = (),
        cases: int | None = None,
        strict: bool = False,
        known: str | os.PathLike[str] | None = None,
    ) -> Check:
        __tracebackhide__ = True
        # From where the test is now, like the names beside it in a replay command.
        out = Path(os.path.relpath(request.config.invocation_params.dir / option.conformance_out))
        try:
            _claim_early(request.config, out)
            operator, implementation = (_name(each, request.path) for each in (operator, implementation))
            chosen = option.conformance_target, DEFAULT_SOC, option.conformance_profile, cases
            settings = make_settings(print, *chosen, seed=option.conformance_seed, strict=strict)
            project, clauses = find_project(Path(), is_needed=False), [only] if isinstance(only, str) else only
            jobs = make_jobs([operator], [implementation], clauses, project, settings.target)
            jobs = with_kept(with_known(jobs, Path(known) if known else None, project), out, print)
        except UsageError as error:
            refused = Check(
                operator=str(operator),
                implementation=str(implementation),
                target=option.conformance_target,
                verdict="not_run",
                reason=str(error),
                is_setup_error=True,
            )
            accounts.append(CheckUpdate(refused).encode())
            raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
        for job in jobs:
            job = replace(job, import_path=[*filter(None, sys.path)])
            account = run_check(job, settings, server_of(request.config, settings.target))
            add_commands(account, job, settings, out)
            accounts.append(account.encode())
            result = account.check
            # A skip would let a run that judged nothing look green.
            if not result.has_passed:
                lines = [f"{result.verdict}: {name_of(result)}", result.reason, *map(as_text, result.findings)]
                pytest.fail(printable("\n".join(filter(None, lines))), pytrace=False)
        return result

    return check
