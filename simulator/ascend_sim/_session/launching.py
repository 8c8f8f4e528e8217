"""Where in the user's code a launch was made, and the finding for an exception that left it."""

import sys
from collections.abc import Collection, Iterator
from types import FrameType

from ascend_sim._session.findings import Finding, KernelFault, Location

_LONGEST_MESSAGE = 400
_FINDING_ATTRIBUTE = "_ascend_sim_finding"


def innermost_line_outside(packages: Collection[str]) -> Location | None:
    """Returns the innermost line of the call stack that is in none of these packages."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in packages:
            return Location(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return None


def calling_line() -> Location | None:
    """Returns the line of the user's code that called torch or the simulator."""
    return innermost_line_outside(("ascend_sim", "contextlib", "functools", "numpy", "torch", "triton"))


def launch_error(error: Exception, location: Location | None) -> Finding:
    """Makes the finding to report if the caller hides this exception. `findings_behind` finds it again."""
    cause = f"{type(error).__name__}: {error}"[:_LONGEST_MESSAGE]
    message = f"this launch failed and the error was caught, so the result is not the kernel's. It raised {cause}"
    finding = Finding(kind="swallowed-error", message=message, location=location)
    vars(error)[_FINDING_ATTRIBUTE] = finding
    return finding


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Gives an exception, and then those that led to it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def findings_behind(error: BaseException | None) -> list[Finding]:
    """Returns the findings that were recorded for this exception, and for those that led to it."""
    findings = []
    for cause in causes(error):
        if isinstance(cause, KernelFault):
            findings.append(cause.finding)
        elif _FINDING_ATTRIBUTE in vars(cause):
            findings.append(vars(cause)[_FINDING_ATTRIBUTE])
    return findings
