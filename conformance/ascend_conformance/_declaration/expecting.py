"""Applies an operator's tolerance to one case, and says what is expected of each result."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ascend_conformance import tolerances
from ascend_conformance._declaration.declaration import Operator, mutated_inputs
from ascend_conformance._declaration.own_check import OwnCheck, copies_of
from ascend_conformance._errors import CannotJudge
from ascend_conformance._model.case import Arguments
from ascend_conformance._oracle.elements import bits_of
from ascend_conformance._oracle.expected import BoundedResult, CheckedResult, ExactResult, Expected, compared_rows
from ascend_conformance._oracle.judge import as_results
from ascend_conformance._oracle.rounding import roundoff, size_of, underflow
from ascend_conformance._oracle.tracing.bounds import derive_bounds
from ascend_conformance._oracle.tracing.machines import coarser
from ascend_conformance._oracle.tracing.sampler import DEPENDS_ON_A_TIE

_ByValue = ExactResult | BoundedResult
_MARK = 0.625
HOW_TO_DECLARE = "If kernels should change it too, declare it as Input(..., mutated=True); if not, clone it first"


def _widened(arguments: Arguments) -> Arguments:
    return {
        name: value.double() if isinstance(value, Tensor) and value.is_floating_point() else value
        for name, value in arguments.items()
    }


def _within(name: str, plain: Tensor, value: Tensor, bound: Tensor, before: Tensor | None) -> _ByValue:
    """Expects a result within an absolute bound, plus its own rounding."""
    dtype = plain.dtype
    if not bound.any():
        is_signed = not dtype.is_floating_point or value.isnan().any()
        return ExactResult(name, plain) if is_signed else BoundedResult(name, plain.double(), dtype, bound, bound)
    size = size_of(value)
    overflows = dtype.is_floating_point and (size + bound > torch.finfo(dtype).max).any()
    if value.isnan().any() or not bound.isfinite().all() or overflows:
        raise CannotJudge("declined", DEPENDS_ON_A_TIE)
    if dtype.is_floating_point:
        bound = bound + 2 * (roundoff(dtype) * size + underflow(dtype))
    if before is not None:
        bound = bound.masked_fill(value == before.double(), 0)
    return BoundedResult(name, value, dtype, bound, bound, benchmark=plain if dtype.is_floating_point else None)


class Expecting:
    """Runs a declaration's reference. Its results are those that it returns, and then the inputs that it changes."""

    def __init__(self, declared: Operator, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
        self._reference = wrap(declared.reference)
        self._check = wrap(declared.check) if declared.check else None
        self._has_own_tolerance = declared.tolerance is not None
        self._tolerance = declared.tolerance or tolerances.Derived()
        self._wrap = wrap
        self._result_names = list(declared.results)
        self._mutated = mutated_inputs(declared)
        self._same_as: dict[str, str] = {}  # the results that are inputs changed in place
        self.scratch_inputs: set[str] = set()

    def expect(self, /, **arguments: Any) -> list[Expected]:
        if isinstance(self._tolerance, tolerances.Custom):
            return self._custom(self._tolerance, arguments)
        if self._check is None:
            return [
                replace(each, optional=each.name in self._same_as)
                for each in self._with_tolerance(arguments, lambda name: True)
            ]
        return self._with_check(self._check, arguments)

    def _with_check(self, function: Callable[..., object], arguments: Arguments) -> list[Expected]:
        """Expects returned results that the operator's `check` accepts.

        A tolerance that the operator gives also judges the floats among them.
        """
        returned = {name: value for name, value in self._run_reference(arguments).items() if name not in self._mutated}
        check = OwnCheck(function, copies_of(arguments), returned)
        floats = [name for name, value in returned.items() if value.is_floating_point()]
        bounded = [*floats, *self._mutated] if self._has_own_tolerance else self._mutated
        within = {each.name: each for each in self._with_tolerance(arguments, bounded.__contains__)} if bounded else {}
        is_trivial = check.accepts_zeros()
        checked = [
            CheckedResult(
                name,
                value,
                check.problem,
                is_trivial,
                within=within.get(name),
                is_ignored=name not in self._same_as and check.ignores(name),
                same_as=self._same_as.get(name),
            )
            for name, value in returned.items()
        ]
        return [*checked, *(within[name] for name in self._mutated)]

    def _custom(self, tolerance: tolerances.Custom, arguments: Arguments) -> list[Expected]:
        """Asks the operator's own function, which must also say what becomes of each `mutated` input."""
        given = copies_of(arguments) if self._mutated and tolerance.on_copies else arguments
        expected = self._wrap(tolerance.expect)(**given)
        if missing := set(self._mutated) - {each.name for each in expected}:
            raise CannotJudge("inconclusive", f"the `Custom` tolerance gives no result named `{min(missing)}`")
        returned = [each for each in expected if each.name not in self._mutated]
        changed = [each for each in expected if each.name in self._mutated]
        return [
            *returned,
            *(replace(each, before=compared_rows(each, arguments[each.name]).clone()) for each in changed),
        ]

    def _with_tolerance(self, arguments: Arguments, is_wanted: Callable[[str], bool]) -> list[_ByValue]:
        """Says what the tolerance expects of the wanted results."""
        before = {name: arguments[name] for name in self._mutated}
        if isinstance(self._tolerance, tolerances.Derived):
            expected = self._derived(self._tolerance, arguments, is_wanted)
        elif isinstance(self._tolerance, tolerances.Absolute):
            expected = self._absolute(self._tolerance, arguments, is_wanted)
        else:
            results = self._run_reference(arguments)
            expected = [ExactResult(name, value) for name, value in results.items() if is_wanted(name)]
        return [self._in_place(each, arguments) if each.name in before else each for each in expected]

    def _derived(
        self, tolerance: tolerances.Derived, arguments: Arguments, is_wanted: Callable[[str], bool]
    ) -> list[_ByValue]:
        def run_reference() -> dict[str, Tensor]:
            results = self._named_results(copies_of(arguments))
            return {name: value for name, value in results.items() if is_wanted(name)}

        floats = [each.dtype for each in arguments.values() if isinstance(each, Tensor) and each.is_floating_point()]
        return derive_bounds(
            run_reference,
            coarser(torch.float32, *floats),
            is_fp32_inside=tolerance.fp32_inside,
            before={name: arguments[name] for name in self._mutated},
            run_plainly=lambda: self._run_reference(arguments),
        )

    def _absolute(
        self, tolerance: tolerances.Absolute, arguments: Arguments, is_wanted: Callable[[str], bool]
    ) -> list[_ByValue]:
        plain = self._run_reference(arguments)
        values = self._run_reference(_widened(arguments))
        bounds = as_results(self._wrap(tolerance.bound)(**copies_of(_widened(arguments))))
        if len(bounds) != len(plain):
            names = ", ".join(plain)
            raise CannotJudge("inconclusive", f"`bound` gave {len(bounds)} bounds, for these results: {names}")
        expected = []
        for name, bound in zip(plain, bounds):
            if is_wanted(name):
                bound = torch.as_tensor(bound).double().expand(plain[name].shape)
                before = arguments[name] if name in self._mutated else None
                expected.append(_within(name, plain[name], values[name].double(), bound, before))
        return expected

    def _in_place(self, expected: _ByValue, arguments: Arguments) -> _ByValue:
        """Adds what an input held before the call, and which of its zeros the reference writes again."""
        before = arguments[expected.name].clone()
        is_zero = before == 0
        if isinstance(expected, ExactResult) or not before.is_floating_point() or not is_zero.any():
            return replace(expected, before=before)
        # Such a zero looks as if it were left alone. Another number in its place shows whether it is.
        marked = arguments | {expected.name: before.masked_fill(is_zero, _MARK)}
        after = self._named_results(copies_of(marked))[expected.name]
        return replace(expected, before=before, rewritten_zeros=is_zero & (after != _MARK))

    def _named_results(self, arguments: Arguments) -> dict[str, Tensor]:
        try:
            returned = self._reference(**arguments)
        except NotImplementedError as error:
            raise CannotJudge("declined", f"by the reference: {error}") from None
        results = [] if returned is None and self._mutated else as_results(returned)
        are_real = all(isinstance(result, Tensor) and not result.is_complex() for result in results)
        if not are_real or not (results or self._mutated):
            raise CannotJudge(
                "inconclusive",
                "the reference must return a real tensor or a tuple of them, or change an input that is `mutated`",
            )
        numbered = ["out"] if len(results) == 1 else [f"result{number + 1}" for number in range(len(results))]
        names = self._result_names or numbered
        if len(names) != len(results) or set(names) & set(self._mutated):
            raise CannotJudge(
                "inconclusive", f"`results` must give each of the {len(results)} results a name of its own"
            )
        changed = {name: arguments[name] for name in self._mutated}
        # A kernel need not return what it has changed in place.
        self._same_as = {
            name: input_name
            for name, result in zip(names, results)
            for input_name, tensor in changed.items()
            if result is tensor
        }
        return dict(zip(names, results)) | changed

    def _run_reference(self, arguments: Arguments) -> dict[str, Tensor]:
        """Runs it on copies, and notices an input that it changes without saying so."""
        copies = copies_of(arguments)
        results = self._named_results(copies)
        for name, original in arguments.items():
            if not isinstance(original, Tensor) or name in self._mutated or copies[name].shape != original.shape:
                continue
            changed = bits_of(copies[name]) != bits_of(original)
            if not changed.any():
                continue
            # A reference may use an input as scratch space. One that returns it partly written is a cache write.
            if any(result is copies[name] for result in results.values()) and not changed.all(-1).all():
                raise CannotJudge("inconclusive", f"the reference changes its input `{name}`. {HOW_TO_DECLARE}")
            self.scratch_inputs.add(name)
        return results
