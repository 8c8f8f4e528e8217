"""The child's side of the conversation: load one implementation, then answer requests until the channel closes."""

import contextlib
import mmap
import os
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

import ascend_sim.internal
from ascend_conformance._errors import BrokenDevice, CannotJudge, NotRunnable, NotSimulated, UsageError
from ascend_conformance._running.case_runner import CaseRunner
from ascend_conformance._running.packing import pack
from ascend_conformance._running.results import CaseResult
from ascend_conformance._running.setup import Loaded, Setup
from ascend_conformance._running.starting import start
from ascend_conformance._running.tracebacks import describe_error, users_location
from ascend_conformance._sandbox.protocol import ACTIVITIES, ACTIVITY_FILE, Request, receive, send
from ascend_sim import SetupError


def preload() -> None:
    """Imports what is slow to import, once, before any child is forked."""
    # A broken Triton is reported by the child that needs it.
    with contextlib.suppress(Exception):
        ascend_sim.internal.preload()


def _answer(runner: CaseRunner, request: Request) -> CaseResult:
    """Does what a request asks. A failure of the suite or of the reference makes the case inconclusive."""
    try:
        if request.action == "pack":
            return CaseResult(packed=pack(runner.operator, runner.implementation.supported_options, request.case))
        if request.action == "time":
            return runner.time(request.case)
        return runner.run(request.case, request.known)
    except CannotJudge as error:
        return CaseResult(status=error.status, reason=str(error))
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        where = users_location(error) or f"{last.filename}:{last.lineno}"
        reason = f"the suite or the reference could not run a case: {describe_error(error)} at {where}"
        return CaseResult(status="inconclusive", reason=reason, needs_restart=True)


def serve(channel: Connection, folder: Path) -> None:
    """Reads a `Setup` from the channel, and then answers requests until it closes."""
    with open(folder / ACTIVITY_FILE, "r+b") as file:
        shared = mmap.mmap(file.fileno(), 1)

    child = os.getpid()

    def on_activity(activity: str) -> None:
        # A process that the implementation forked shares the byte, but does not speak for the child.
        if os.getpid() == child:
            shared[0] = ACTIVITIES.index(activity)

    try:
        runner, loaded = start(receive(channel, Setup), on_activity)
    except (UsageError, SetupError) as error:
        return send(channel, Loaded(error=str(error)))
    except NotSimulated as error:
        return send(channel, Loaded(error=str(error), trouble="not_simulated"))
    except NotRunnable as error:
        return send(channel, Loaded(error=str(error), trouble="not_runnable"))
    except BrokenDevice as error:
        return send(channel, Loaded(error=str(error), trouble="broken_device"))
    send(channel, loaded)
    target = runner.target
    with contextlib.suppress(EOFError):
        while True:
            result = _answer(runner, receive(channel, Request))
            if result.launches or result.observations:
                result.evidence = target.evidence()
            send(channel, result)
            if not result.needs_restart:
                target.release()
