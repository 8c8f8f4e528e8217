"""A run: all the jobs of a plan. Whatever happens, each job ends with one `CheckFinished` event."""

import contextlib
import functools
import traceback
from collections.abc import Callable

from msgspec.structs import replace

from ascend_conformance._engine.check import run_check
from ascend_conformance._engine.events import CheckFinished, Event
from ascend_conformance._engine.summary import empty_check
from ascend_conformance._engine.verdict import UNFINISHED
from ascend_conformance._environment import visible_cards
from ascend_conformance._model.plan import Plan
from ascend_conformance._sandbox.processes import ForkServer, take_server
from ascend_reports import Verdict
from ascend_sim import SetupError
from ascend_sim.internal import prepare_device

INTERRUPTED = "the run was interrupted"
_LONGEST_TRACEBACK = 1500
# It gets the number of the job in the plan, and an event of that job.
Listener = Callable[[int, Event], None]


class Stop(Exception):
    """Ends a run early. A listener may raise it."""

    def __init__(self, reason: str, verdict: Verdict = "inconclusive") -> None:
        super().__init__(reason)
        self.reason = reason
        self.verdict = verdict  # of the jobs that have not started


class Run:
    """Passes events on to a listener, and keeps track of which jobs have ended. Every scheduler uses one."""

    def __init__(self, plan: Plan, listener: Listener) -> None:
        self.plan = plan
        self.stop: Stop | None = None  # why it ended early
        self._listener = listener
        self._latest: dict[int, Event] = {}

    def not_started(self) -> list[int]:
        """Gives the numbers of the jobs that have had no event."""
        return [number for number in range(len(self.plan.jobs)) if number not in self._latest]

    def emit(self, number: int, event: Event) -> None:
        """Passes on an event of a job. Raises `Stop` if the run must end."""
        self._latest[number] = event
        self._listener(number, event)
        if self.plan.settings.exit_first and isinstance(event, CheckFinished) and event.check.verdict == "fail":
            raise Stop("-x stopped the run at an earlier failure", "not_run")

    def abandon(self, number: int, reason: str, verdict: Verdict = "inconclusive") -> None:
        """Ends a job that did not finish. What it had found until then still stands."""
        latest = self._latest.get(number)
        if isinstance(latest, CheckFinished):
            return
        if latest is None:
            check = empty_check(self.plan.jobs[number], self.plan.settings, verdict, reason)
        else:
            check = replace(latest.check, reason=f"{UNFINISHED}: {reason}")
        with contextlib.suppress(Stop):
            self.emit(number, CheckFinished(check))

    def finish(self, reason: str) -> str | None:
        """Ends the jobs that are left, for this reason unless the run was stopped. Gives what stopped it, if any."""
        stop = self.stop or Stop(reason)
        for number in range(len(self.plan.jobs)):
            self.abandon(number, stop.reason, stop.verdict)
        return self.stop.reason if self.stop else None


def suite_failure(details: str) -> str:
    """Words the reason for a job that a bug in the suite has ended."""
    return f"the suite itself failed: {details[-_LONGEST_TRACEBACK:]}"


def open_server(target: str, worker: int = 0) -> ForkServer:
    """Starts the fork server of one worker. On an NPU, each worker has a card of its own."""
    if target == "sim":
        # The user sees its progress here, and no time limit runs. The child reports a failure.
        with contextlib.suppress(SetupError):
            prepare_device()
    cards = visible_cards() if target == "npu" else []
    return take_server(cards[worker % len(cards)] if cards else None)


def _open_servers(stack: contextlib.ExitStack, target: str, cores: int) -> list[ForkServer]:
    """Starts a server, and a copy of it for each core if there are several."""
    server = stack.enter_context(open_server(target))
    copies = [stack.enter_context(ForkServer(copy_of=server)) for _ in range(cores if cores > 1 else 0)]
    return [server, *copies]


def run_in_this_process(plan: Plan, listener: Listener, cores: int = 1) -> str | None:
    """Runs the jobs one after another, each on that many cores. Gives what ended the run early, if anything did."""
    run = Run(plan, listener)
    try:
        with contextlib.ExitStack() as stack:
            # They start inside the first job, so that a failure to start is reported like any other.
            servers = functools.cache(lambda: _open_servers(stack, plan.settings.target, cores))
            for number, job in enumerate(plan.jobs):
                emit = functools.partial(run.emit, number)
                try:
                    server, *copies = servers()
                    emit(run_check(job, plan.settings, server, emit, copies))
                except Stop:
                    raise
                except Exception:
                    run.abandon(number, suite_failure(traceback.format_exc()))
    except Stop as stop:
        run.stop = stop
    except KeyboardInterrupt:
        run.stop = Stop(INTERRUPTED)
    return run.finish("it had not started")
