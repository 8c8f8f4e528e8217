"""Makes sure that Ctrl-C ends a run.

Python drops a KeyboardInterrupt that is raised in a finalizer, or in a callback of the garbage collector, which
Hypothesis has. So the signal is also noted, and the run looks at the note whenever a check reports.
"""

import signal

_received: list[int] = []


def _interrupt(number: int, frame: object) -> None:
    _received.append(number)
    raise KeyboardInterrupt


def was_interrupted() -> bool:
    return bool(_received)


def watch_signals() -> None:
    _received.clear()
    # A shell has its background jobs ignore Ctrl-C, and that is respected.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)
    # A CI system's way of cancelling a job is treated like Ctrl-C.
    signal.signal(signal.SIGTERM, _interrupt)
