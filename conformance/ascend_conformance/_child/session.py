"""The child's side of the conversation: load one implementation, then answer requests until the channel closes."""

import contextlib
import importlib
import mmap
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

from ascend_conformance._child.implementation import load_implementation
from ascend_conformance._child.protocol import ACTIVITIES, ACTIVITY_FILE, Loaded, Outcome, Request, Setup, receive, send
from ascend_conformance._child.targets import open_target
from ascend_conformance._child.tracebacks import describe_error
from ascend_conformance._child.trial import Trial
from ascend_conformance._environment import installed_versions
from ascend_conformance._errors import BrokenDevice, UsageError
from ascend_conformance._operators import find_operator
from ascend_conformance._plan import own_kernel
from ascend_sim import SetupError
from ascend_sim._frontend.installation import find_installation


def preload() -> None:
    # A broken Triton is reported by the child that needs it.
    with contextlib.suppress(Exception):
        if find_installation() is not None:
            importlib.import_module("ascend_sim._frontend.hooks")


def _answer(trial: Trial, request: Request) -> Outcome:
    try:
        if request.is_timed:
            return trial.time(request.case)
        return trial.run_invalid(request.case, request.invalid) if request.invalid else trial.run(request.case)
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"the suite could not run a case: {describe_error(error)} at {where.filename}:{where.lineno}"
        return Outcome(status="undecided", reason=reason, child_is_spent=True)


def serve(channel: Connection, folder: Path) -> None:
    with open(folder / ACTIVITY_FILE, "r+b") as file:
        shared = mmap.mmap(file.fileno(), 1)

    def on_activity(activity: str) -> None:
        shared[0] = ACTIVITIES.index(activity)

    setup = receive(channel, Setup)
    operator = find_operator(setup.operator)
    sys.argv[1:] = []
    # Python's cache goes by whole seconds, and would hide an edit made just after a run.
    sys.dont_write_bytecode = True
    try:
        target = open_target(setup, on_activity)
        if target.is_stand_in and setup.implementation == own_kernel(operator.name) and not operator.runs_on_host:
            reason = "Triton kernels cannot run on the stand-in"
            return send(channel, Loaded(error=reason, trouble="not_runnable"))
        on_activity("host")
        implementation = load_implementation(setup.implementation, operator)
    except (UsageError, SetupError) as error:
        return send(channel, Loaded(error=str(error)))
    except BrokenDevice as error:
        return send(channel, Loaded(error=str(error), trouble="broken_device"))
    on_activity("suite")
    offers = {name: getattr(implementation, name) for name in ("offered", "near_misses", "domain")}
    send(channel, Loaded(device=target.name, versions=installed_versions() | target.versions, **offers))
    trial = Trial(operator, implementation, target, on_activity)
    with contextlib.suppress(EOFError):
        while True:
            outcome = _answer(trial, receive(channel, Request))
            outcome.evidence = target.evidence() if outcome.launches or outcome.symptoms else None
            send(channel, outcome)
            if not outcome.child_is_spent:
                target.release()
