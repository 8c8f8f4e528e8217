"""The folder `cases`: each finding's case and script. Later runs try those cases first."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from ascend_conformance._errors import UsageError
from ascend_conformance._model.case import Case, read_case
from ascend_reports import Check, Finding
from ascend_reports.internal import as_json, replace_file


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _stem(operator: str) -> str:
    return re.sub(r"\W", "_", operator)[:100]


def case_path(out: Path, check: Check, finding: Finding) -> Path:
    """Names a finding's case file after its content, so that one case is stored once."""
    return out / "cases" / f"{_stem(check.operator)}-{_digest(finding.case)[:10]}.json"


def script_path(out: Path, check: Check, finding: Finding) -> Path:
    """Names a finding's script. Findings that share a case may still need different scripts."""
    case = case_path(out, check, finding)
    digest = _digest(check.implementation, check.target, finding.kind)
    return case.with_name(f"{case.stem}-{digest[:4]}.py")


def store_case(out: Path, check: Check, finding: Finding) -> Path:
    path = case_path(out, check, finding)
    path.parent.mkdir(exist_ok=True)
    replace_file(path, as_json(finding.case))
    return path


def saved_cases(out: Path, operator: str, warn: Callable[[str], None]) -> dict[Path, Case]:
    """Reads the cases that are saved under an operator's name. Warns of each file that is not such a case."""
    cases = {}
    for path in sorted((out / "cases").glob(f"{_stem(operator)}-*.json")):
        if not path.is_file():
            warn(f"warning: {path} is not tried, since it is not a file")
            continue
        try:
            case = read_case(path)
        except UsageError as error:
            warn(f"warning: {error}")
            continue
        if case.operator == operator:
            cases[path] = case
        elif _stem(case.operator) != _stem(operator):
            warn(f"warning: {path} is not tried, since it is a case of {case.operator} and not of {operator}")
    return cases
