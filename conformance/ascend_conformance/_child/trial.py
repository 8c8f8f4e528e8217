"""Runs one case: builds its tensors, calls the implementation and judges what happened."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ascend_conformance._cases.case import Arguments, Case
from ascend_conformance._child.implementation import Implementation
from ascend_conformance._child.placement import Placed, overrun, place_buffer, place_inputs
from ascend_conformance._child.protocol import Outcome, Timing
from ascend_conformance._child.targets import Target
from ascend_conformance._child.tracebacks import describe_error, message_of, symptom_of, users_location
from ascend_conformance._judging.expected import Expected
from ascend_conformance._judging.laws import LawTrial, on_host
from ascend_conformance._judging.results import answers_to, as_results, judge
from ascend_conformance._judging.symptom import Symptom, missing_refusal
from ascend_conformance._operator import RunnableOperator
from ascend_conformance._plan import Known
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
class Trial:
    operator: RunnableOperator
    implementation: Implementation
    target: Target
    on_activity: Callable[[str], None]
    on_call: Callable[[Arguments, Call], None] = lambda arguments, call: None  # for the debugger

    def run(self, case: Case, known: Sequence[Known] = ()) -> Outcome:
        """Runs a case and judges it, going on past the `known` failures where that is possible."""
        self.target.is_known = lambda symptom: any(entry.matches(symptom) for entry in known)
        if case.invalid:
            return self._run_invalid(case)
        outcome = self._run(case, 0)
        # Each config of an autotuned kernel gets a call of its own, since a device may pick any of them.
        config = 1
        while config < self.target.configs and self._may_go_on(outcome):
            outcome = _with_further_config(outcome, self._run(case, config), config)
            config += 1
        return outcome

    def _may_go_on(self, outcome: Outcome) -> bool:
        """Says whether further calls can add anything. After a new error they would only show it again."""
        has_new_error = any(s.severity == "error" and not self.target.is_known(s) for s in outcome.symptoms)
        return outcome.status in ("judged", "trivial") and not has_new_error and not outcome.child_is_spent

    def _run_invalid(self, case: Case) -> Outcome:
        arguments = self.operator.arguments(case)
        call = self._call(arguments, place_inputs(arguments, case.axes, self.operator.mutated), 0)
        if reason := self.target.undecided() or _why_undecided(call.error):
            return Outcome(status="undecided", reason=reason, child_is_spent=call.broke_the_device)
        is_refused = call.error is not None and not isinstance(call.error, KernelFault) and not call.broke_the_device
        symptoms = [] if is_refused else [missing_refusal(str(case.invalid))]
        return Outcome(symptoms=symptoms, child_is_spent=call.broke_the_device)

    def time(self, case: Case) -> Outcome:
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
        self.on_call(arguments, call)
        return call

    def _run(self, case: Case, config: int, guarded: bool = True) -> Outcome:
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
            if self.operator.mutated or any(symptom.kind == "input-modified" for symptom in outcome.symptoms):
                inputs = arguments | {
                    each.name: each.host for each in place_inputs(arguments, case.axes, self.operator.mutated)
                }
            if further := self.operator.law_and_variant(case, inputs):
                trial = LawTrial(*further, expected, answers_to(expected, call.returned, call.arguments))
                with contextlib.suppress(_NoResults):
                    self._try_law(outcome, trial, case, config, guarded)
        return outcome

    def _outcome_of(self, call: Call) -> tuple[Outcome, bool]:
        """What a call came to before its results are looked at, and whether it has any."""
        outcome = Outcome(
            symptoms=self.target.symptoms(), launches=self.target.launches, child_is_spent=call.broke_the_device
        )
        outcome.broke_the_device = call.broke_the_device
        if self.target.was_stopped():
            return outcome, False
        if reason := self.target.undecided() or _why_undecided(call.error):
            outcome.status, outcome.reason = "undecided", reason
        elif isinstance(call.error, Unavailable):
            outcome.status, outcome.reason = "not_runnable", message_of(call.error)
        elif isinstance(call.error, NotImplementedError):
            outcome.status, outcome.reason = "declined", message_of(call.error) or "NotImplementedError"
        elif call.error is not None:
            outcome.symptoms.append(symptom_of(call.error))
        else:
            outcome.symptoms += self.target.swallowed_errors()
        return outcome, call.error is None and outcome.status == "judged"

    def _call_again(self, outcome: Outcome, arguments: Arguments, case: Case, config: int, guarded: bool) -> Call:
        """Makes one of a law's calls, and adds what it shows to the outcome."""
        placed = place_inputs(arguments, case.axes, self.operator.mutated)
        call = self._call(arguments, placed, config, guarded)
        further, has_results = self._outcome_of(call)
        outcome.symptoms += further.symptoms
        outcome.launches += further.launches
        outcome.child_is_spent |= further.child_is_spent
        outcome.broke_the_device |= further.broke_the_device
        if further.status == "undecided":
            outcome.status = further.status
            outcome.reason = further.reason
        if not has_results:
            raise _NoResults
        outcome.symptoms += self._damage(placed)
        return call

    def _try_law(self, outcome: Outcome, trial: LawTrial, case: Case, config: int, guarded: bool) -> None:
        def run(*positional: Any, **named: Any) -> object:
            """Calls the implementation for a chained law, which works on the host."""
            arguments = self.operator.arguments(case) | dict(zip(self.operator.positional, positional)) | named
            call = self._call_again(outcome, arguments, case, config, guarded)
            for name in self.operator.mutated:
                arguments[name].copy_(call.arguments[name])
            results = on_host(call.returned)
            return tuple(results) if isinstance(call.returned, (tuple, list)) else results[0]

        for arguments in trial.variant.calls:
            call = self._call_again(outcome, arguments, case, config, guarded)
            trial.add(call.returned, call.arguments)
        if trial.variant.chain is not None:
            try:
                trial.add(*trial.variant.chain(run))
            except NotImplementedError:
                return
        if (symptoms := trial.judge()) is not None:
            outcome.symptoms += symptoms
            outcome.law_was_tried = True

    def _damage(self, placed: Sequence[Placed]) -> list[Symptom]:
        """Finds writes to the inputs and to the guard zones."""
        damage = [symptom for each in placed for symptom in each.damage()]
        for memory in self.target.guarding.allocations:
            if (offset := memory.first_damage()) is not None:
                damage.append(overrun("a tensor from torch.empty", offset, memory.size))
        return damage

    def _judge(
        self, outcome: Outcome, expected: Sequence[Expected], call: Call, placed: Sequence[Placed], is_random: bool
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
            outcome.symptoms += judgement.symptoms
        if any(symptom.kind == "wrong-value" and not self.target.is_known(symptom) for symptom in outcome.symptoms):
            outcome.symptoms += self.target.hints()
        outcome.symptoms += damage
        outcome.not_checked = sorted(self.operator.not_checked)
        outcome.was_compared = judgement.was_compared
        outcome.elements = judgement.elements
        outcome.unjudged_elements = judgement.unjudged_elements
        outcome.is_bound_too_wide = judgement.is_bound_too_wide
        outcome.bound_used = judgement.bound_used
        outcome.omitted = judgement.omitted
        outcome.errors = judgement.errors
        outcome.scores = judgement.scores
        if judgement.is_trivial and not any(symptom.severity == "error" for symptom in outcome.symptoms):
            outcome.status = "trivial"


def _with_further_config(earlier: Outcome, further: Outcome, config: int) -> Outcome:
    """Joins the outcome of one more autotune config to that of those before it."""
    remark = f" (with autotune config {config + 1})"
    remarked = [msgspec.structs.replace(symptom, message=symptom.message + remark) for symptom in further.symptoms]
    shares = [share for share in (earlier.bound_used, further.bound_used) if share is not None]
    return msgspec.structs.replace(
        further,
        symptoms=earlier.symptoms + remarked,
        launches=earlier.launches + further.launches,
        was_compared=earlier.was_compared and further.was_compared,
        bound_used=max(shares, default=None),
    )


def _why_undecided(error: BaseException | None) -> str | None:
    if isinstance(error, (Unsupported, SetupError)):
        return str(error)
    if isinstance(error, NotImplementedError) and _TORCH_LACKS.search(str(error)) and not symptom_of(error).is_refusal:
        return (
            f"torch raised {describe_error(error)} at {users_location(error)}. That may be a mistake in a dtype. "
            "To decline such cases, raise NotImplementedError yourself or use --only"
        )
    if isinstance(error, MemoryError) or any(text in str(error) for text in _OUT_OF_MEMORY):
        return f"there was too little memory for a case ({describe_error(error)})" if error else None
    return None
