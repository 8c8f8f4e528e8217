"""`replay --pdb`: runs one case in this process, so that the debugger and any `breakpoint()` have the terminal."""

import bdb
import contextlib
import dataclasses
import faulthandler
import pdb
from types import TracebackType

from torch import Tensor

from ascend_conformance._cli import terminal
from ascend_conformance._engine.check import setup_of, space_of
from ascend_conformance._errors import CannotJudge, UsageError
from ascend_conformance._model.case import Arguments, Case
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._options import FAILED, NOT_JUDGED, PASSED
from ascend_conformance._running.calls import Call
from ascend_conformance._running.case_runner import CaseRunner
from ascend_conformance._running.huge_cases import only_overflows
from ascend_conformance._running.placement import place_inputs
from ascend_conformance._running.starting import start
from ascend_conformance._running.tracebacks import users_frames
from ascend_sim import SetupError

_TOO_WIDE = "The error bound is too wide to judge this case."


def debug_case(job: Job, settings: Settings) -> int:
    """Runs the job's case, enters the debugger if it fails, and gives the exit code."""
    assert job.case is not None
    faulthandler.enable()
    calls: list[Call] = []
    try:
        runner, loaded = start(setup_of(job, settings), lambda activity: None)
        case = space_of(job, loaded).completed(job.case)
        if case.earlier_case is not None:
            runner.run(case.earlier_case)
        result = dataclasses.replace(runner, on_call=calls.append).run(case)
    except (SetupError, CannotJudge) as error:
        raise UsageError(str(error)) from None
    if runner.operator.is_huge(case):
        result = only_overflows(result)
    why_not_judged = _TOO_WIDE if result.comparison.is_bound_too_wide else result.reason
    code = NOT_JUDGED if why_not_judged else PASSED
    if not result.observations:
        terminal.print_stdout(why_not_judged or f"The case passes on {loaded.device}.")
        return code
    for observation in result.observations:
        place = f" at {observation.location}" if observation.location else ""
        terminal.print_stdout(f"{observation.severity} {observation.kind}{place}: {observation.message}")
    call = calls[-1]
    if call.error and (traceback := _users_traceback(call.error)):
        pdb.post_mortem(traceback)
    else:
        with contextlib.suppress(bdb.BdbQuit):
            _look(call.arguments, _expected_values(runner, case), call.returned)
    has_failed = any(settings.fails_on(observation.severity) for observation in result.observations)
    return FAILED if has_failed else code


def _users_traceback(error: BaseException) -> TracebackType | None:
    """Rebuilds a traceback with only the user's own frames."""
    traceback = None
    for frame in reversed(users_frames(error)):
        traceback = TracebackType(traceback, frame.tb_frame, frame.tb_lasti, frame.tb_lineno)
    return traceback


def _expected_values(runner: CaseRunner, case: Case) -> dict[str, Tensor]:
    """Runs the reference on fresh inputs, since the call may have changed its own."""
    if case.invalid or runner.operator.is_huge(case):
        return {}
    inputs = runner.operator.arguments(case)
    inputs |= {each.name: each.host for each in place_inputs(inputs, case.axes, runner.operator.mutated)}
    return {expected.name: expected.value for expected in runner.operator.expect(**inputs)}


def _look(arguments: Arguments, expected: dict[str, Tensor], returned: object) -> None:
    pdb.set_trace(header="The call has returned. Here are `arguments`, `returned`, and `expected` by name.")
    return  # the debugger stops on this line, and so in this frame
