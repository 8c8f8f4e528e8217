"""Applies an operator's tolerance to one case, and says what is expected of each result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ascend_conformance import tolerances
from ascend_conformance._declaration.declaration import Operator, tensor_inputs
from ascend_conformance._errors import CannotJudge
from ascend_conformance._model.case import Arguments
from ascend_conformance._oracle.elements import bits_of
from ascend_conformance._oracle.expected import (
    BoundedResult,
    CheckedResult,
    ExactResult,
    Expected,
    roundoff,
    size_of,
    underflow,
)
from ascend_conformance._oracle.judge import as_results
from ascend_conformance._oracle.tracing.bounds import derive_bounds
from ascend_conformance._oracle.tracing.machines import coarser
from ascend_conformance._oracle.tracing.sampler import DEPENDS_ON_A_TIE

HOW_TO_DECLARE = "If kernels should change it too, declare it as Input(..., mutated=True); if not, clone it first"


def copies_of(arguments: Arguments) -> Arguments:
    """Gives contiguous copies of the tensors, for code that may work in place."""
    return {
        name: value.clone(memory_format=torch.contiguous_format) if isinstance(value, Tensor) else value
        for name, value in arguments.items()
    }


def _widened(arguments: Arguments) -> Arguments:
    return {
        name: value.double() if isinstance(value, Tensor) and value.is_floating_point() else value
        for name, value in arguments.items()
    }


def _within(name: str, plain: Tensor, value: Tensor, bound: Tensor, before: Tensor | None) -> Expected:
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
        self._tolerance = declared.tolerance or tolerances.Derived()
        self._wrap = wrap
        self._result_names = list(declared.results)
        self._mutated = [name for name, given in tensor_inputs(declared).items() if given.mutated]
        self._optional: set[str] = set()
        self.scratch_inputs: set[str] = set()

    def expect(self, /, **arguments: Any) -> list[Expected]:
        if isinstance(self._tolerance, tolerances.Custom):
            return self._custom(self._tolerance, arguments)
        by_name = self._checked(arguments) if self._check else {}
        if not self._check or self._mutated:
            by_name |= {each.name: each for each in self._with_tolerance(arguments)}
        expected = []
        for name, each in by_name.items():
            before = arguments[name].clone() if name in self._mutated else None
            expected.append(replace(each, before=before, optional=name in self._optional))
        return expected

    def _custom(self, tolerance: tolerances.Custom, arguments: Arguments) -> list[Expected]:
        """Asks the operator's own function, which must also say what becomes of each `mutated` input."""
        expected = self._wrap(tolerance.expect)(**(copies_of(arguments) if self._mutated else arguments))
        if missing := set(self._mutated) - {each.name for each in expected}:
            raise CannotJudge("inconclusive", f"the `Custom` tolerance gives no result named `{min(missing)}`")
        returned = [each for each in expected if each.name not in self._mutated]
        changed = [each for each in expected if each.name in self._mutated]
        return [*returned, *(replace(each, before=arguments[each.name].clone()) for each in changed)]

    def _with_tolerance(self, arguments: Arguments) -> Sequence[Expected]:
        before = {name: arguments[name] for name in self._mutated}
        if isinstance(self._tolerance, tolerances.Derived):
            floats = [
                each.dtype for each in arguments.values() if isinstance(each, Tensor) and each.is_floating_point()
            ]
            return derive_bounds(
                lambda: self._for_tolerance(self._named_results(copies_of(arguments))),
                coarser(torch.float32, *floats),
                is_fp32_inside=self._tolerance.fp32_inside,
                before=before,
                run_plainly=lambda: self._run_reference(arguments),
            )
        plain = self._for_tolerance(self._run_reference(arguments))
        if not isinstance(self._tolerance, tolerances.Absolute):
            return [ExactResult(name, value) for name, value in plain.items()]
        values = self._run_reference(_widened(arguments))
        bounds = as_results(self._wrap(self._tolerance.bound)(**copies_of(_widened(arguments))))
        if len(bounds) != len(plain):
            raise CannotJudge(
                "inconclusive", f"`bound` gave {len(bounds)} bounds, for these results: {', '.join(plain)}"
            )
        expected = []
        for name, bound in zip(plain, bounds):
            bound = torch.as_tensor(bound).double().expand(plain[name].shape)
            expected.append(_within(name, plain[name], values[name].double(), bound, before.get(name)))
        return expected

    def _for_tolerance(self, results: dict[str, Tensor]) -> dict[str, Tensor]:
        """Leaves out the results that the operator's own check judges."""
        return {name: results[name] for name in self._mutated} if self._check else results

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
        self._optional = {name for name, result in zip(names, results) if any(result is x for x in changed.values())}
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

    def _checked(self, arguments: Arguments) -> dict[str, Expected]:
        """Expects the shapes and dtypes of the reference's results, and values that the operator's `check` accepts."""
        results = self._run_reference(arguments)
        right = [value for name, value in results.items() if name not in self._mutated]
        unchanged = copies_of(arguments)

        def problem(answers: Sequence[Tensor]) -> tuple[str, str] | None:
            assert self._check is not None
            given = [answer.clone() for answer in answers[: len(right)]]
            try:
                verdict = self._check(given[0] if len(given) == 1 else tuple(given), **copies_of(unchanged))
            except (AssertionError, IndexError, RuntimeError) as error:
                # A wrong index makes most checks raise before they assert. The reference's own answer does not.
                return "check", f"fails the operator's check: {error or type(error).__name__}"
            return None if verdict is None or verdict else ("check", "fails the operator's check")

        if mistake := problem(right):
            raise CannotJudge("inconclusive", f"the reference's own result {mistake[1]}")
        is_trivial = problem([torch.zeros_like(value) for value in right]) is None
        expected: dict[str, Expected] = {}
        for name, value in zip(results, right):
            # One check sees all the results, so the first of them stands for it.
            expected[name] = CheckedResult(name, value, (lambda answers: None) if expected else problem, is_trivial)
        return expected
