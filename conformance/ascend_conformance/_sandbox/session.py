"""The child's side of the conversation: load one implementation, then answer requests until the channel closes."""

import contextlib
import mmap
import os
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import ascend_sim.internal
from ascend_conformance._declaration.plain_schema import as_plain_data
from ascend_conformance._environment import installed_versions
from ascend_conformance._errors import BrokenDevice, CannotJudge, NotRunnable, UsageError
from ascend_conformance._model.plan import Settings
from ascend_conformance._naming import builtin_kernel
from ascend_conformance._operators import find_operator
from ascend_conformance._sandbox.case_runner import CaseRunner
from ascend_conformance._sandbox.device import Device
from ascend_conformance._sandbox.implementation import Loader
from ascend_conformance._sandbox.packing import pack
from ascend_conformance._sandbox.protocol import (
    ACTIVITIES,
    ACTIVITY_FILE,
    CaseResult,
    Loaded,
    Request,
    Setup,
    receive,
    send,
)
from ascend_conformance._sandbox.targets import Simulated, Target
from ascend_conformance._sandbox.tracebacks import describe_error, users_location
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


def open_target(settings: Settings, on_activity: Callable[[str], None], skips_task_queue: bool) -> Target:
    return Simulated(settings, on_activity) if settings.target == "sim" else Device(settings.target, skips_task_queue)


def start(setup: Setup, on_activity: Callable[[str], None]) -> tuple[CaseRunner, Loaded]:
    """Opens the target, and loads the operator and the implementation into this process."""
    os.chdir(setup.folder)
    del sys.argv[1:]
    sys.path[:] = list(dict.fromkeys([*setup.import_path, *sys.path]))
    # Python's cache goes by whole seconds, and would hide an edit made just after a run.
    sys.dont_write_bytecode = True
    target = open_target(setup.settings, on_activity, setup.skips_task_queue)
    on_activity("host")
    if target.is_stand_in and setup.implementation == builtin_kernel(setup.operator) and setup.declaration is None:
        if not find_operator(setup.operator).details.runs_on_host:
            raise NotRunnable("Triton kernels cannot run on the stand-in")
    loader = Loader(setup.implementation, setup.declaration)
    declared = loader.declared()
    operator = declared or find_operator(setup.operator)
    implementation = loader.implementation(operator)
    on_activity("suite")
    loaded = Loaded(
        device=target.name,
        versions=installed_versions() | target.versions,
        schema=as_plain_data(declared) if declared else None,
        supported_options=implementation.supported_options,
        near_misses=implementation.near_misses,
        domain=implementation.domain,
    )
    return CaseRunner(operator, implementation, target, on_activity), loaded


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
