"""The command's exit codes."""

from ascend_reports import Results

PASSED = 0
FAILED = 1
NOT_JUDGED = 2  # bad usage or set-up, or something could not be judged


def exit_code(results: Results) -> int:
    """Gives the exit code for results.

    A check that this machine cannot run leaves it at 0, unless it was asked for by name or nothing passed.
    """
    checks = results.checks
    if any(check.verdict == "fail" for check in checks):
        return FAILED
    if results.incomplete or any(check.verdict == "inconclusive" or check.is_setup_error for check in checks):
        return NOT_JUDGED
    passed = {name for check in checks if check.has_passed for name in (check.operator, check.implementation)}
    if not passed or not passed.issuperset(results.required):
        return NOT_JUDGED
    return PASSED
