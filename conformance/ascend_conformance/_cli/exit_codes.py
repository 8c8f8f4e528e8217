"""The exit code that results call for."""

from ascend_reports import Results


def exit_code(results: Results) -> int:
    """What an installation cannot run is excused, unless it was asked for by name or nothing else ran."""
    checks = results.checks
    if any(check.verdict == "fail" for check in checks):
        return 1
    passed = [check for check in checks if check.has_passed]
    is_undecided = results.incomplete or any(c.verdict == "inconclusive" or c.is_setup_error for c in checks)
    ran = {name for check in passed for name in (check.operator, check.implementation)}
    return 0 if passed and not is_undecided and ran.issuperset(results.required) else 2
