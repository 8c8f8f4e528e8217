"""Runs one case: builds its tensors, calls the implementation and judges what happened."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._model.case import Arguments, Case
from ascend_conformance._model.observation import Observation, missing_refusal
from ascend_conformance._model.plan import KnownFailureEntry
from ascend_conformance._oracle.expected import Expected
from ascend_conformance._oracle.judge import answers_to, as_results, judge
from ascend_conformance._oracle.laws import LawComparison, on_host
from ascend_conformance._sandbox.implementation import Implementation
from ascend_conformance._sandbox.placement import Placed, overrun, place_buffer, place_inputs
from ascend_conformance._sandbox.protocol import CaseResult, Timing
from ascend_conformance._sandbox.targets import Target
from ascend_conformance._sandbox.tracebacks import describe_error, message_of, observation_of, users_location
from ascend_kernels.aclnn import Unavailable
from ascend_sim import KernelFault, SetupError, Unsupported

# torch raises NotImplementedError for these, but the implementation did not mean to decline.
_TORCH_LACKS = re.compile(r"not implemented for '|Could not run '")
_OUT_OF_MEMORY = ("can't allocate memory", "out of memory")


class _NoResults(Exception):
    """One of a law's calls gave nothing to compare."""


@dataclass
class Call:
    returned: object = None
    arguments: Arguments = field(default_factory=dict)  # as the implementation got them
    error: BaseException | None = None
    broke_the_device: bool = False


@dataclass(frozen=True)
class CaseRunner:
    operator: RunnableOperator
    implementation: Implementation
    target: Target
    on_activity: Callable[[str], None]
    on_call: Callable[[Call], None] = lambda call: None  # for the debugger

    def run(self, case: Case, known: Sequence[KnownFailureEntry] = ()) -> CaseResult:
        """Runs a case and judges it, going on past the `known` failures where that is possible."""
        self.target.is_known = lambda observation: any(entry.matches(observation) for entry in known)
        if case.invalid:
            return self._run_invalid(case)
        outcome = self._run(case, 0)
        # Each config of an autotuned kernel gets a call of its own, since a device may pick any of them.
        config = 1
        while config < self.target.configs and self._may_go_on(outcome):
            outcome = _with_further_config(outcome, self._run(case, config), config)
            config += 1
        return outcome

    def _may_go_on(self, outcome: CaseResult) -> bool:
        """Says whether further calls can add anything. After a new error they would only show it again."""
        has_new_error = any(s.severity == "error" and not self.target.is_known(s) for s in outcome.observations)
        return outcome.status in ("judged", "trivial") and not has_new_error and not outcome.needs_restart

    def _run_invalid(self, case: Case) -> CaseResult:
        arguments = self.operator.arguments(case)
        call = self._call(arguments, place_inputs(arguments, case.axes, self.operator.mutated), 0)
        if reason := self.target.inconclusive() or _why_inconclusive(call.error):
            return CaseResult(status="inconclusive", reason=reason, needs_restart=call.broke_the_device)
        is_refused = call.error is not None and not isinstance(call.error, KernelFault) and not call.broke_the_device
        observations = [] if is_refused else [missing_refusal(str(case.invalid))]
        return CaseResult(observations=observations, needs_restart=call.broke_the_device)

    def time(self, case: Case) -> CaseResult:
        """The results are not judged: a workload is too large for the references' bounds."""
        assert self.operator.details.work is not None
        arguments = self.operator.arguments(case)
        placed = place_inputs(arguments, case.axes, self.operator.mutated)
        operations, bytes_moved = self.operator.details.work(**arguments | {each.name: each.host for each in placed})
        outcome, has_results = self._outcome_of(self._call(arguments, placed, 0, guarded=False))
        if has_results:
            arguments |= {each.name: each.tensor for each in placed}
            with self.implementation.scope.entered():
                seconds = self.target.time(lambda: self.implementation(arguments))
            outcome.timing = Timing(seconds, operations, bytes_moved)
        return outcome

    def _call(self, arguments: Arguments, placed: Sequence[Placed], config: int, guarded: bool = True) -> Call:
        for each in placed if not self.operator.details.runs_on_host else ():
            self.target.place(each)
        call = Call()
        self.target.begin(config)
        self.target.guarding.is_on = guarded
        self.on_activity("host")
        arguments = arguments | {each.name: each.tensor for each in placed}
        call.arguments = arguments
        try:
            call.returned = self.implementation(arguments)
        except BaseException as error:
            call.error = error
        try:
            self.target.finish()
        except RuntimeError as error:
            call.error, call.broke_the_device = call.error or error, True
        self.on_activity("suite")
        self.target.guarding.is_on = False
        self.on_call(call)
        return call

    def _run(self, case: Case, config: int, guarded: bool = True) -> CaseResult:
        arguments = self.operator.arguments(case)
        placed = place_inputs(arguments, case.axes, self.operator.mutated)
        inputs = arguments | {each.name: each.host for each in placed}
        expected = self.operator.expect(**inputs)
        if case.axes.get("out") == "given":
            placed.append(place_buffer(expected[0], case.axes))
        call = self._call(arguments, placed, config, guarded)
        # Guarded tensors cannot grow, which is the suite's doing and no fault.
        if guarded and "not resizable" in str(call.error):
            return self._run(case, config, guarded=False)
        outcome, has_results = self._outcome_of(call)
        if not has_results:
            return outcome
        self._judge(outcome, expected, call, placed, self.operator.has_random_inputs(case))
        if self._may_go_on(outcome) and case.axes.get("law", "none") != "none":
            if self.operator.mutated or any(
                observation.kind == "input-modified" for observation in outcome.observations
            ):
                inputs = arguments | {
                    each.name: each.host for each in place_inputs(arguments, case.axes, self.operator.mutated)
                }
            if further := self.operator.law_and_follow_up(case, inputs):
                trial = LawComparison(*further, expected, answers_to(expected, call.returned, call.arguments))
                with contextlib.suppress(_NoResults):
                    self._try_law(outcome, trial, case, config, guarded)
        return outcome

    def _outcome_of(self, call: Call) -> tuple[CaseResult, bool]:
        """What a call came to before its results are looked at, and whether it has any."""
        outcome = CaseResult(
            observations=self.target.observations(), launches=self.target.launches, needs_restart=call.broke_the_device
        )
        outcome.broke_the_device = call.broke_the_device
        if self.target.was_stopped():
            return outcome, False
        if reason := self.target.inconclusive() or _why_inconclusive(call.error):
            outcome.status, outcome.reason = "inconclusive", reason
        elif isinstance(call.error, Unavailable):
            outcome.status, outcome.reason = "not_runnable", message_of(call.error)
        elif isinstance(call.error, NotImplementedError):
            outcome.status, outcome.reason = "declined", message_of(call.error) or "NotImplementedError"
        elif call.error is not None:
            outcome.observations.append(observation_of(call.error))
        else:
            outcome.observations += self.target.swallowed_errors()
        return outcome, call.error is None and outcome.status == "judged"

    def _call_again(self, outcome: CaseResult, arguments: Arguments, case: Case, config: int, guarded: bool) -> Call:
        """Makes one of a law's calls, and adds what it shows to the outcome."""
        placed = place_inputs(arguments, case.axes, self.operator.mutated)
        call = self._call(arguments, placed, config, guarded)
        further, has_results = self._outcome_of(call)
        outcome.observations += further.observations
        outcome.launches += further.launches
        outcome.needs_restart |= further.needs_restart
        outcome.broke_the_device |= further.broke_the_device
        if further.status == "inconclusive":
            outcome.status = further.status
            outcome.reason = further.reason
        if not has_results:
            raise _NoResults
        outcome.observations += self._damage(placed)
        return call

    def _try_law(self, outcome: CaseResult, trial: LawComparison, case: Case, config: int, guarded: bool) -> None:
        def run(*positional: Any, **named: Any) -> object:
            """Calls the implementation for a chained law, which works on the host."""
            arguments = self.operator.arguments(case) | dict(zip(self.operator.positional, positional)) | named
            call = self._call_again(outcome, arguments, case, config, guarded)
            for name in self.operator.mutated:
                arguments[name].copy_(call.arguments[name])
            results = on_host(call.returned)
            return tuple(results) if isinstance(call.returned, (tuple, list)) else results[0]

        for arguments in trial.follow_up.calls:
            call = self._call_again(outcome, arguments, case, config, guarded)
            trial.add(call.returned, call.arguments)
        if trial.follow_up.chain is not None:
            try:
                trial.add(*trial.follow_up.chain(run))
            except NotImplementedError:
                return
        if (observations := trial.judge()) is not None:
            outcome.observations += observations
            outcome.law_was_tried = True

    def _damage(self, placed: Sequence[Placed]) -> list[Observation]:
        """Finds writes to the inputs and to the guard zones."""
        damage = [observation for each in placed for observation in each.damage()]
        for memory in self.target.guarding.allocations:
            if (offset := memory.first_damage()) is not None:
                damage.append(overrun("a tensor from torch.empty", offset, memory.size))
        return damage

    def _judge(
        self, outcome: CaseResult, expected: Sequence[Expected], call: Call, placed: Sequence[Placed], is_random: bool
    ) -> None:
        damage = self._damage(placed)
        answers = [call.returned]
        if placed[-1].role == "buffer":
            buffer = placed[-1].tensor
            first, *rest = as_results(call.returned) or [call.returned]
            # The buffer must hold the first result, and so must any other tensor that is returned for it.
            answers = [[buffer, *rest]] if first is None or first is buffer else [[buffer, *rest], call.returned]
        for answer in answers:
            judgement = judge(expected, answer, call.arguments, self.target.is_known, is_random)
            outcome.observations += judgement.observations
        if any(
            observation.kind == "wrong-value" and not self.target.is_known(observation)
            for observation in outcome.observations
        ):
            outcome.observations += self.target.hints()
        outcome.observations += damage
        outcome.not_checked = sorted(self.operator.not_checked)
        outcome.comparison = judgement
        if judgement.is_trivial and not any(observation.severity == "error" for observation in outcome.observations):
            outcome.status = "trivial"


def _with_further_config(earlier: CaseResult, further: CaseResult, config: int) -> CaseResult:
    """Joins the outcome of one more autotune config to that of those before it."""
    remark = f" (with autotune config {config + 1})"
    remarked = [
        msgspec.structs.replace(observation, message=observation.message + remark)
        for observation in further.observations
    ]
    shares = [result.comparison.bound_used for result in (earlier, further)]
    comparison = dataclasses.replace(
        further.comparison,
        was_compared=earlier.comparison.was_compared and further.comparison.was_compared,
        bound_used=max((share for share in shares if share is not None), default=None),
    )
    return msgspec.structs.replace(
        further,
        observations=earlier.observations + remarked,
        launches=earlier.launches + further.launches,
        comparison=comparison,
    )


def _why_inconclusive(error: BaseException | None) -> str | None:
    if isinstance(error, (Unsupported, SetupError)):
        return str(error)
    if (
        isinstance(error, NotImplementedError)
        and _TORCH_LACKS.search(str(error))
        and not observation_of(error).is_refusal
    ):
        return (
            f"torch raised {describe_error(error)} at {users_location(error)}. That may be a mistake in a dtype. "
            "To decline such cases, raise NotImplementedError yourself or use --only"
        )
    if isinstance(error, MemoryError) or any(text in str(error) for text in _OUT_OF_MEMORY):
        return f"there was too little memory for a case ({describe_error(error)})" if error else None
    return None
