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
from ascend_conformance._engine.events import CheckFinished, encode_event
from ascend_conformance._errors import UsageError
from ascend_conformance._model.plan import Settings
from ascend_conformance._options import PROFILES
from ascend_conformance._output.commands import add_commands
from ascend_conformance._output.sessions import session_folder
from ascend_conformance._planning import make_jobs, resolve_settings, with_known, with_saved_cases
from ascend_conformance._pytest.servers import server_of
from ascend_reports import Check
from ascend_reports.internal import as_text, name_of, printable

Named = str | Callable[..., Any]


def _name(thing: Named, test_file: Path) -> str:
    """Names a function as FILE.py:NAME or MODULE:NAME, so that a child process can import it."""
    if isinstance(thing, str):
        source, _, name = thing.rpartition(":")
        beside_the_test = test_file.parent / source
        return f"{os.path.relpath(beside_the_test)}:{name}" if os.path.isfile(beside_the_test) else thing
    defining = inspect.getmodule(inspect.unwrap(thing))
    modules = [defining] if defining else []
    modules += [module for module in list(sys.modules.values()) if vars(module).get("__file__") == str(test_file)]
    for module in modules:
        names = [name for name, value in vars(module).items() if value is thing]
        file = vars(module).get("__file__")
        if names and file:
            is_in_package = not file.endswith(".py") or Path(file).with_name("__init__.py").exists()
            source = module.__name__ if is_in_package else os.path.relpath(file)
            return f"{source}:{names[0]}"
    raise UsageError(f"{thing!r} must have a name at the top level of a module, where a child process can find it")


def _claim_early(config: pytest.Config, out: Path) -> None:
    """Withdraws earlier reports now, so that a session killed in its first check leaves no earlier pass."""
    # Under xdist, the folder is the controller's.
    if not hasattr(config, "workerinput") and out.is_dir():
        config.add_cleanup(session_folder(out).close)


def make_checker(request: pytest.FixtureRequest, events: list[str]) -> Callable[..., Check]:
    """Makes the fixture's function. It adds the last event of each check to `events`, encoded."""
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
            operator = _name(operator, request.path)
            implementation = _name(implementation, request.path)
            asked = Settings(
                target=option.conformance_target,
                profile=option.conformance_profile,
                cases=cases or PROFILES[option.conformance_profile].cases,
                seed=option.conformance_seed,
                strict=strict,
            )
            settings = resolve_settings(asked, print)
            project = find_project(Path(), is_needed=False)
            clauses = [only] if isinstance(only, str) else only
            jobs = make_jobs([operator], [implementation], clauses, project, settings.target)
            jobs = with_known(jobs, Path(known) if known else None, project)
            jobs = with_saved_cases(jobs, out, print)
        except UsageError as error:
            refused = Check(
                operator=str(operator),
                implementation=str(implementation),
                target=option.conformance_target,
                verdict="not_run",
                reason=str(error),
                is_setup_error=True,
            )
            events.append(encode_event(CheckFinished(refused)))
            raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
        for job in jobs:
            job = replace(job, import_path=[*filter(None, sys.path)])
            finished = run_check(job, settings, server_of(request.config, settings.target))
            add_commands(finished, job, settings, out)
            events.append(encode_event(finished))
            result = finished.check
            # A skip would let a run that judged nothing look green.
            if not result.has_passed:
                lines = [f"{result.verdict}: {name_of(result)}", result.reason, *map(as_text, result.findings)]
                pytest.fail(printable("\n".join(filter(None, lines))), pytrace=False)
        return result

    return check
