"""Decides the command's exit code."""

from ascend_conformance._options import FAILED, NOT_JUDGED, PASSED
from ascend_reports import Results


def exit_code(results: Results) -> int:
    """Gives the exit code for results.

    A check that this machine cannot run leaves it at 0, unless it was asked for by name or nothing passed.
    """
    checks = results.checks
    if any(check.verdict == "fail" for check in checks):
        return FAILED
    if results.incomplete or any(check.verdict == "inconclusive" or check.is_setup_error for check in checks):
        return NOT_JUDGED
    # An implementation may be listed with several domains, and each of them must be checked.
    if any(check.verdict == "not_run" and check.implementation in results.required for check in checks):
        return NOT_JUDGED
    passed = {name for check in checks if check.has_passed for name in (check.operator, check.implementation)}
    if not passed or not passed.issuperset(results.required):
        return NOT_JUDGED
    return PASSED
