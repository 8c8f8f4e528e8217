"""Where in the user's code a launch was made, and the finding for an exception that left it."""

import sys
from types import FrameType

from ascend_sim._findings import Finding, KernelFault, Location

_NOT_THE_USERS = ("ascend_sim", "triton", "contextlib")
_LONGEST_MESSAGE = 400


def launching_line() -> Location | None:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_USERS:
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno) if frame else None


def launch_error(error: Exception) -> Finding:
    """Makes the finding to report if the caller hides this exception. `finding_of` finds it again."""
    cause = f"{type(error).__name__}: {error}"[:_LONGEST_MESSAGE]
    message = f"this launch failed and the error was caught, so the result is not the kernel's. It raised {cause}"
    finding = Finding(kind="swallowed-error", message=message, location=launching_line())
    vars(error)["_ascend_sim_finding"] = finding
    return finding


def finding_of(error: BaseException) -> Finding | None:
    """Returns the finding that was recorded when this exception left a launch."""
    return error.finding if isinstance(error, KernelFault) else vars(error).get("_ascend_sim_finding")
