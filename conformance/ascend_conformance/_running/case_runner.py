"""Runs one case: builds its tensors, calls the implementation and judges what happened."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from ascend_conformance._declaration.expecting import HOW_TO_DECLARE
from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._model.case import Arguments, Case
from ascend_conformance._model.observation import Observation, missing_refusal
from ascend_conformance._model.plan import KnownFailureEntry
from ascend_conformance._oracle.expected import Expected
from ascend_conformance._oracle.judge import answers_to, as_results, judge
from ascend_conformance._oracle.laws import LawComparison, on_host
from ascend_conformance._running.calls import Call, result_of, wants_cpu_tensors, why_inconclusive
from ascend_conformance._running.huge_cases import grown_tensors
from ascend_conformance._running.implementation import Implementation
from ascend_conformance._running.placement import Placed, overrun, place_buffer, place_inputs
from ascend_conformance._running.results import CaseResult, Timing
from ascend_conformance._running.targets import Target
from ascend_sim import KernelFault


class _NoResults(Exception):
    """One of a law's calls gave nothing to compare."""


@dataclass(frozen=True)
class CaseRunner:
    """Runs the cases of one implementation, in the present process."""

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
        if self.operator.is_huge(case):
            return self._run_huge(case)
        result = self._run(case, 0)
        # Each config of an autotuned kernel gets a call of its own, since a device may pick any of them.
        config = 1
        while config < self.target.configs and self._may_go_on(result):
            result = _with_further_config(result, self._run(case, config), config)
            config += 1
        return self._without_undeclared_writes(result)

    def _without_undeclared_writes(self, result: CaseResult) -> CaseResult:
        """Leaves a case undecided if the reference, too, writes to an input that is not `mutated`."""
        others = [observation for observation in result.observations if observation.kind != "input-modified"]
        if not self.operator.scratch_inputs or len(others) == len(result.observations):
            return result
        names = ", ".join(f"`{name}`" for name in sorted(self.operator.scratch_inputs))
        reason = f"the implementation changes an input, and the reference changes {names}. {HOW_TO_DECLARE}"
        return msgspec.structs.replace(result, status="inconclusive", reason=reason, observations=others)

    def _may_go_on(self, result: CaseResult) -> bool:
        """Says whether further calls can add anything. After a new error they would only show it again."""
        has_new_error = any(each.is_error and not self.target.is_known(each) for each in result.observations)
        return result.has_run and not has_new_error and not result.needs_restart

    def _run_invalid(self, case: Case) -> CaseResult:
        """Runs an invalid input, which the implementation must refuse with an exception."""
        arguments = self.operator.arguments(case)
        call = self._call(arguments, place_inputs(arguments, case.axes, self.operator.mutated), 0)
        if reason := why_inconclusive(call, self.target):
            return CaseResult(status="inconclusive", reason=reason, needs_restart=call.broke_the_device)
        is_refused = call.error is not None and not isinstance(call.error, KernelFault) and not call.broke_the_device
        observations = [] if is_refused else [missing_refusal(str(case.invalid))]
        return CaseResult(observations=observations, needs_restart=call.broke_the_device)

    def _run_huge(self, case: Case) -> CaseResult:
        """Runs a sample of the work of a huge case. Its results are not judged."""
        batch = self.operator.details.batch
        assert batch is not None
        sampling = self.target.sampling()
        # Past any other error, an address might come from garbage.
        self.target.is_known = lambda observation: False
        item = self.operator.arguments(batch.item_of(case))
        grown = grown_tensors(batch, item, int(case.axes[batch.count]))
        shared = {name: value for name, value in item.items() if name not in grown}
        placed = place_inputs(shared, case.axes, self.operator.mutated)
        with sampling:
            call = self._call(item | grown, placed, 0, guarded=False)
        result, _ = result_of(call, self.target)
        return result

    def time(self, case: Case) -> CaseResult:
        """Times a case. Its results are not judged: a workload is too large for the references' bounds."""
        assert self.operator.details.work is not None
        arguments = self.operator.arguments(case)
        placed = place_inputs(arguments, case.axes, self.operator.mutated)
        operations, bytes_moved = self.operator.details.work(**_with_host_tensors(arguments, placed))
        call = self._call(arguments, placed, 0, guarded=False)
        result, has_results = result_of(call, self.target)
        if has_results:
            arguments |= {each.name: each.tensor for each in placed}
            with self.implementation.scope.entered():
                seconds = self.target.time(lambda: self.implementation(arguments))
            result.timing = Timing(seconds, operations, bytes_moved)
        return result

    def _call(self, arguments: Arguments, placed: Sequence[Placed], config: int, guarded: bool = True) -> Call:
        """Calls the implementation once, with that autotune config. If `guarded`, what it allocates is guarded too."""
        call = self._call_on_target(arguments, placed, config, guarded)
        if not self.target.gives_cpu_tensors and wants_cpu_tensors(call, self.target):
            call = self._call_on_cpu(arguments, placed, config, guarded)
        self.on_call(call)
        return call

    def _call_on_cpu(self, arguments: Arguments, placed: Sequence[Placed], config: int, guarded: bool) -> Call:
        """Tries CPU tensors. If the implementation takes them, all later calls get them too."""
        self.target.gives_cpu_tensors = True
        for each in placed:
            each.tensor = each.host
        call = self._call_on_target(arguments, placed, config, guarded)
        self.target.gives_cpu_tensors = call.error is None
        return call

    def _call_on_target(self, arguments: Arguments, placed: Sequence[Placed], config: int, guarded: bool) -> Call:
        if not self.operator.details.runs_on_host:
            for each in placed:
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
            call.error = call.error or error
            call.broke_the_device = True
        self.on_activity("suite")
        self.target.guarding.is_on = False
        return call

    def _run(self, case: Case, config: int, guarded: bool = True) -> CaseResult:
        """Runs and judges a case with one autotune config, and then tries its law."""
        arguments = self.operator.arguments(case)
        placed = place_inputs(arguments, case.axes, self.operator.mutated)
        inputs = _with_host_tensors(arguments, placed)
        expected = self.operator.expect(**inputs)
        if case.axes.get("out") == "given":
            placed.append(place_buffer(expected[0], case.axes))
        call = self._call(arguments, placed, config, guarded)
        # Guarded tensors cannot grow, which is the suite's doing and no fault.
        if guarded and "not resizable" in str(call.error):
            return self._run(case, config, guarded=False)
        result, has_results = result_of(call, self.target)
        if not has_results:
            return result
        self._judge(result, expected, call, placed, self.operator.has_random_inputs(case))
        if self._may_go_on(result) and case.axes.get("law", "none") != "none":
            was_modified = any(observation.kind == "input-modified" for observation in result.observations)
            if was_modified or self.operator.mutated:
                # The law needs the inputs as they were before the call.
                inputs = _with_host_tensors(arguments, place_inputs(arguments, case.axes, self.operator.mutated))
            if further := self.operator.law_and_follow_up(case, inputs):
                law = LawComparison(*further, expected, answers_to(expected, call.returned, call.arguments))
                with contextlib.suppress(_NoResults):
                    self._try_law(result, law, case, config, guarded)
        return result

    def _call_again(self, result: CaseResult, arguments: Arguments, case: Case, config: int, guarded: bool) -> Call:
        """Makes one of a law's calls, and adds what it shows to the result."""
        placed = place_inputs(arguments, case.axes, self.operator.mutated)
        call = self._call(arguments, placed, config, guarded)
        further, has_results = result_of(call, self.target)
        result.observations += further.observations
        result.launches += further.launches
        result.needs_restart |= further.needs_restart
        result.broke_the_device |= further.broke_the_device
        if further.status == "inconclusive":
            result.status = further.status
            result.reason = further.reason
        if not has_results:
            raise _NoResults
        result.observations += self._damage(placed)
        return call

    def _try_law(self, result: CaseResult, law: LawComparison, case: Case, config: int, guarded: bool) -> None:
        """Makes a law's further calls, and adds what they show to the result."""

        def run(*positional: Any, **named: Any) -> object:
            """Calls the implementation for a chained law, which works on the host."""
            arguments = self.operator.arguments(case) | dict(zip(self.operator.positional, positional)) | named
            call = self._call_again(result, arguments, case, config, guarded)
            for name in self.operator.mutated:
                arguments[name].copy_(call.arguments[name])
            results = on_host(call.returned)
            return tuple(results) if isinstance(call.returned, (tuple, list)) else results[0]

        for arguments in law.follow_up.calls:
            call = self._call_again(result, arguments, case, config, guarded)
            law.add(call.returned, call.arguments)
        if law.follow_up.chain is not None:
            try:
                law.add(*law.follow_up.chain(run))
            except NotImplementedError:
                return
        if (observations := law.judge()) is not None:
            result.observations += observations
            result.law_was_tried = True

    def _damage(self, placed: Sequence[Placed]) -> list[Observation]:
        """Finds writes to the inputs and to the guard zones."""
        damage = [observation for each in placed for observation in each.damage()]
        for memory in self.target.guarding.allocations:
            if (offset := memory.first_damage()) is not None:
                damage.append(overrun("a tensor from torch.empty", offset, memory.size))
        return damage

    def _judge(
        self, result: CaseResult, expected: Sequence[Expected], call: Call, placed: Sequence[Placed], is_random: bool
    ) -> None:
        """Compares a call's results with the expected ones, and adds what that shows to the case's result."""
        damage = self._damage(placed)
        answers = [call.returned]
        if placed[-1].role == "buffer":
            buffer = placed[-1].tensor
            first, *rest = as_results(call.returned) or [call.returned]
            # The buffer must hold the first result, and so must any other tensor that is returned for it.
            answers = [[buffer, *rest]]
            if first is not None and first is not buffer:
                answers.append(call.returned)
        for answer in answers:
            comparison = judge(expected, answer, call.arguments, self.target.is_known, is_random)
            result.observations += comparison.observations
        if any(each.kind == "wrong-value" and not self.target.is_known(each) for each in result.observations):
            result.observations += self.target.hints()
        result.observations += damage
        for name in sorted(self.operator.scratch_inputs):
            result.not_checked.append(f"what the reference writes to its input `{name}`. {HOW_TO_DECLARE}")
        result.comparison = comparison
        if comparison.is_trivial and not any(observation.is_error for observation in result.observations):
            result.status = "trivial"


def _with_host_tensors(arguments: Arguments, placed: Sequence[Placed]) -> Arguments:
    return arguments | {each.name: each.host for each in placed}


def _with_further_config(earlier: CaseResult, further: CaseResult, config: int) -> CaseResult:
    """Joins the result of one more autotune config to that of those before it."""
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
