"""Chooses the saved cases that a check tries first, and says which ones it leaves out."""

from collections.abc import Callable, Collection
from pathlib import Path

from msgspec.structs import replace

from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._operators import OPERATORS, own_name
from ascend_conformance._output.case_store import saved_cases
from ascend_reports.internal import OWN_PREFIX

_MOST_TRIED = 100


def is_built_in_case(case: Case) -> bool:
    return case.operator in OPERATORS and case in Space.of(OPERATORS[case.operator])


def cases_to_retry(out: Path, operator: str, in_the_run: Collection[str], warn: Callable[[str], None]) -> list[Case]:
    """Gives an operator's newest saved cases, sorted by file name. `in_the_run` names the run's operators."""
    cases = saved_cases(out, operator, warn)
    bare_name = operator.removeprefix(OWN_PREFIX)
    if operator in OPERATORS:
        for path, case in list(cases.items()):
            if is_built_in_case(case):
                continue
            del cases[path]
            if own_name(operator) not in in_the_run:
                warn(f"warning: {path} is not tried, since it is not a valid case of the built-in {operator}")
    elif bare_name in OPERATORS:
        # These were saved before a built-in operator took the name.
        for path, case in saved_cases(out, bare_name, warn).items():
            if not is_built_in_case(case):
                cases[path] = replace(case, operator=operator)
    if len(cases) > _MOST_TRIED:
        warn(f"warning: {out} has {len(cases)} saved cases of {operator}, and only the newest {_MOST_TRIED} are tried")
    newest = sorted(cases, key=_modified)[-_MOST_TRIED:]
    return [cases[path] for path in sorted(newest)]


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
