"""Judges one call in this process, and turns the verdict into an exception or a warning."""

import warnings
from collections.abc import Callable, Mapping
from typing import NoReturn

import hypothesis
from hypothesis.errors import HypothesisException

from ascend_conformance._errors import CannotJudge
from ascend_conformance._generation.hypothesis_internals import restart_deadline
from ascend_conformance._in_process.calls import PlannedCall, plan_call
from ascend_conformance._in_process.naming import name_of
from ascend_conformance._in_process.targets import open_target
from ascend_conformance._model.observation import Observation
from ascend_conformance._running.calls import Call
from ascend_conformance._running.case_runner import CaseRunner
from ascend_conformance._running.results import CaseResult
from ascend_sim import KernelWarning, Unsupported

# From `_warn`, the line of the user's test is this many calls away.
_CALLERS_LEVEL = 3


def assert_conforms(
    operator: str | Callable[..., object],
    implementation: Callable[..., object],
    inputs: Mapping[str, object],
    *,
    target: str = "auto",
) -> None:
    """Calls an implementation on guarded copies of `inputs`, and raises `AssertionError` if it does anything wrong.

    `inputs` comes from `strategies.inputs`, or is a dict of your own, in which options may be left out. It is never
    changed. A drawn case that the implementation does not support is moved to the closest one that it does.

    `target` is "sim", "npu" or "cuda". With "auto", it is the running simulation if there is one. Otherwise it is
    the device of the inputs, or an NPU if CANN is installed, or else a new simulation.

    A call that cannot be judged never passes. If the implementation raises `NotImplementedError`, or the tolerance is
    too wide to say anything, Hypothesis draws another example; outside Hypothesis an exception is raised.
    """
    __tracebackhide__ = True
    try:
        planned = plan_call(operator, implementation, inputs)
        result, error = _run(planned, target, inputs)
    except CannotJudge as reason:
        _give_up(reason)
    finally:
        if hypothesis.currently_in_test_context():
            restart_deadline()
    if errors := [each for each in result.observations if each.severity == "error"]:
        # Hypothesis tells failures apart by where they are raised. With one place, it reports the smallest of them.
        raise AssertionError(_failure_message(planned, errors)) from error
    _require_a_verdict(result, error)
    _warn(planned, result)


def _run(planned: PlannedCall, target: str, inputs: Mapping[str, object]) -> tuple[CaseResult, BaseException | None]:
    """Runs the case. Also gives the exception that the implementation raised, if any."""
    errors: list[BaseException] = []

    def on_call(call: Call) -> None:
        if call.error is None:
            return
        # Ctrl-C, `pytest.skip` and `assume` say nothing about the implementation.
        if not isinstance(call.error, Exception) or isinstance(call.error, HypothesisException):
            raise call.error
        errors.append(call.error)

    with open_target(target, inputs) as opened:
        runner = CaseRunner(planned.operator, planned.implementation, opened, lambda activity: None, on_call)
        result = runner.run(planned.case)
    return result, errors[-1] if errors else None


def _failure_message(planned: PlannedCall, errors: list[Observation]) -> str:
    name = name_of(planned.implementation.function)
    lines = [f"{name} does not conform to {planned.operator.name} on {planned.description}"]
    for error in errors:
        lines.append(f"{error.kind}: {error.message}")
        if error.location:
            lines.append(f"  at {error.location}: {error.source_line}")
    return "\n".join(lines)


def _give_up(reason: CannotJudge) -> NoReturn:
    """Ends a call that was not judged. Hypothesis fails a test in which too many examples are rejected."""
    __tracebackhide__ = True
    if reason.status == "declined" and hypothesis.currently_in_test_context():
        hypothesis.event("not judged", str(reason))
        hypothesis.reject()
    raise CannotJudge(reason.status, f"the call was not judged, so it has not passed: {reason}") from None


def _require_a_verdict(result: CaseResult, error: BaseException | None) -> None:
    """Returns only if the results were compared, under a tolerance that could have failed them."""
    __tracebackhide__ = True
    if result.status == "declined":
        _give_up(CannotJudge("declined", f"the implementation raised NotImplementedError: {result.reason}"))
    if isinstance(error, Unsupported):
        raise error
    if not result.has_run or not result.comparison.was_compared:
        _give_up(CannotJudge("inconclusive", result.reason or "a launch stopped at a finding that is accepted"))
    if result.comparison.is_bound_too_wide:
        _give_up(CannotJudge("declined", "on these inputs, the tolerance is too wide to reject a wrong result"))


def _warn(planned: PlannedCall, result: CaseResult) -> None:
    """Emits a Python warning for each hazard, and for all that the pass does not cover."""
    name = name_of(planned.implementation.function)
    for hazard in result.observations:
        text = f"{name}: {hazard.kind}: {hazard.message}"
        if hypothesis.currently_in_test_context():
            # The same text for every example, so that it is shown once.
            text = f"{name}: {hazard.kind} in {hazard.location or hazard.argument}, for some examples"
        warnings.warn(text, KernelWarning, stacklevel=_CALLERS_LEVEL)
    if planned.untested_options:
        warnings.warn(
            f"Not tested: {', '.join(planned.untested_options)}. {name} has no parameters of these names. "
            f"If that is intended, draw with strategies.inputs(..., only={name})",
            stacklevel=_CALLERS_LEVEL,
        )
    for what in result.not_checked:
        warnings.warn(f"Not checked: {what}", stacklevel=_CALLERS_LEVEL)
