"""Groups the checks of a long report, by the operator's family and the kind of implementation."""

from collections.abc import Sequence
from typing import NamedTuple

from ascend_reports._results import Check

_FEWEST_TO_GROUP = 30


class Group(NamedTuple):
    """Checks that are shown together. A short report has one group, with no title."""

    title: str
    checks: list[Check]


def _kind_of_implementation(check: Check) -> str:
    """Tells the kind by the kernels that ran. Only the simulator sees those."""
    if check.verdict == "not_run":
        return "not run"
    if check.ran_on_host or check.launches == 0:
        return "host code"
    languages = {"Triton" if file.endswith(".py") else "Ascend C" for file in check.covered}
    return " and ".join(sorted(languages)) or f"on {check.target}"


def group_checks(checks: Sequence[Check]) -> list[Group]:
    """Groups checks and keeps their order. So if failures come first, the groups that have any come first too."""
    if len(checks) < _FEWEST_TO_GROUP:
        return [Group("", list(checks))]
    groups: dict[str, list[Check]] = {}
    for check in checks:
        title = f"{check.family or 'other operators'}: {_kind_of_implementation(check)}"
        groups.setdefault(title, []).append(check)
    return [Group(title, members) for title, members in groups.items()]
