"""Tells a tool of Ascend's that rejected a kernel from one that could not run."""

import re
import signal

import msgspec

from ascend_sim._session.findings import Location

# A tool that crashes without a word is run so many times.
ATTEMPTS = 4
_LONGEST_MESSAGE = 300
_POSITION = r'"([^"]+)":(\d+):\d+'
# What a tool says when the trouble is with the machine, or with the way in which it was called.
_NOT_THE_KERNEL = re.compile(
    r"No space left|quota exceeded|File too large|Read-only file|Permission denied|Too many open files"
    r"|Cannot allocate memory|out of memory|bad_alloc|Resource temporarily unavailable|pthread_create"
    r"|(cannot|could not|failed to|unable to) (open|write|create) (\w+ )?(file|dir)|IO failure"
    r"|error while loading shared|Unknown command line argument|Cannot find option named",
    re.IGNORECASE,
)
# The best explanation comes first.
_DIAGNOSTICS = (
    r"error: (.*)",
    r"(Assertion .*)",
    r"LLVM ERROR: (.*)",
    r"(.*\n?UNREACHABLE executed)",
    r"(what\(\):.*)",
)
_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE, -signal.SIGILL, -signal.SIGTRAP)


class Rejection(msgspec.Struct, frozen=True):
    """What a tool said as it refused a kernel, and the source positions that it named, innermost first."""

    message: str
    locations: tuple[Location, ...] = ()


def rejection_in(log: str, status: int) -> Rejection | None:
    """Returns the tool's complaint about the kernel, if the log holds one. A killed tool has none."""
    if (status < 0 and status not in _CRASHES) or _NOT_THE_KERNEL.search(log):
        return None
    for pattern in _DIAGNOSTICS:
        if found := re.search(pattern, log):
            line_start = log.rfind("\n", 0, found.start()) + 1
            positions = re.findall(_POSITION, log[line_start : found.start()])
            message = " ".join(found[1].split())[:_LONGEST_MESSAGE]
            return Rejection(message, tuple(Location(file, int(line)) for file, line in positions))
    return None


def is_bare_crash(log: str, status: int) -> bool:
    """Says whether the tool crashed in its own code without a complaint. Once, that proves nothing."""
    return status in _CRASHES and not _NOT_THE_KERNEL.search(log) and rejection_in(log, status) is None


def repeated_crash(log: str, status: int) -> Rejection | None:
    """Returns a rejection for a tool that crashed at every attempt.

    Its stack dump must show that it had started.
    """
    if not is_bare_crash(log, status) or "Stack dump" not in log:
        return None
    return Rejection(f"it crashed with {signal.Signals(-status).name} in all of {ATTEMPTS} attempts")


def why_not_run(log: str, status: int) -> str:
    trouble = _NOT_THE_KERNEL.search(log)
    return f"`{trouble[0]}`" if trouble else f"exit status {status}"
