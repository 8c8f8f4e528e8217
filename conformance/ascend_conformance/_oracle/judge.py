"""Judges what an implementation returned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ascend_conformance._model.case import Arguments
from ascend_conformance._model.observation import Observation
from ascend_conformance._oracle import mismatches
from ascend_conformance._oracle.bias import find_bias
from ascend_conformance._oracle.elements import is_wrong
from ascend_conformance._oracle.expected import BoundedResult, CheckedResult, ExactResult, Expected, compared_rows
from ascend_conformance._oracle.huawei_ratios import ErrorSums, measure_errors

# For an error where the tight bound is 0, since JSON has no infinity.
_MOST_BOUND_USED = 1e30
# A case says too little to count if more than this share of one of its results cannot be judged.
_MOST_UNJUDGED_SHARE = 0.5


@dataclass
class ComparisonResult:
    observations: list[Observation] = field(default_factory=list)
    bound_used: float | None = None
    is_trivial: bool = False
    omitted: list[str] = field(default_factory=list)
    errors: dict[str, ErrorSums] = field(default_factory=dict)
    scores: dict[str, tuple[float, float]] = field(default_factory=dict)  # of the result, and of the trivial answer
    was_compared: bool = True  # False if a result had no form in which its values could be compared
    elements: int = 0
    unjudged_elements: int = 0
    is_bound_too_wide: bool = False
    shapes: dict[str, list[int]] = field(default_factory=dict)  # that the results should have


def _judge_precision(expected: BoundedResult, actual: Tensor, judgement: ComparisonResult) -> None:
    error = expected.error(actual)
    used = (error / expected.tight).masked_fill(error == 0, 0).clamp(max=_MOST_BOUND_USED)
    most = float(used.max()) if used.numel() else 0.0
    judgement.bound_used = max(judgement.bound_used or 0.0, most)
    if most > 1:
        judgement.observations.append(mismatches.reduced_precision(expected, actual, used))


def failed_check(expectations: Sequence[Expected], answers: Sequence[Tensor]) -> Observation | None:
    """Runs the operator's own check, if it has one. One check sees all the results."""
    checked = [expected for expected in expectations if isinstance(expected, CheckedResult)]
    problem = checked[0].problem(answers) if checked else None
    if problem is None:
        return None
    variety, text = problem
    names = ", ".join(expected.name for expected in checked)
    subject = names if len(checked) == 1 else f"({names})"
    return Observation(kind="wrong-value", message=f"{subject} {text}", argument=subject, variety=variety)


def _judge_checked(
    expected: CheckedResult, actual: Tensor, judgement: ComparisonResult, has_random_inputs: bool
) -> None:
    """Judges all of such a result but its check."""
    if expected.within is not None:
        _judge_values(expected.within, actual, judgement, has_random_inputs)
    elif expected.is_ignored:
        judgement.elements += actual.numel()
        judgement.unjudged_elements += actual.numel()
        judgement.is_bound_too_wide = True
    if text := expected.imprecision(actual):
        message = f"{expected.name} {text}"
        judgement.observations.append(Observation(kind="reduced-precision", message=message, argument=expected.name))
    baseline = expected.scores(expected.value)
    for name, score in expected.scores(actual).items():
        judgement.scores[name] = score, baseline[name]


def _would_pass(expected: Expected, answer: Tensor) -> bool:
    if isinstance(expected, CheckedResult):
        return expected.is_trivial and (expected.within is None or _would_pass(expected.within, answer))
    return (
        answer.shape == expected.value.shape and answer.dtype == expected.dtype and not is_wrong(expected, answer).any()
    )


def as_results(returned: object) -> list[Any]:
    return list(returned) if isinstance(returned, (tuple, list)) else [returned]


def _in_right_form(expected: Expected, actual: object) -> Tensor | None:
    """Converts a result that has the wrong dtype or shape, if its values can still be compared."""
    if not isinstance(actual, Tensor) or actual.numel() != expected.value.numel():
        return None
    has_same_axes = [size for size in actual.shape if size != 1] == [size for size in expected.value.shape if size != 1]
    return actual.reshape(expected.value.shape).to(expected.dtype) if has_same_axes else None


def _count_unjudged(expected: BoundedResult, judgement: ComparisonResult) -> None:
    """Zeros and elements that are left alone do not count as judged, since they could outnumber all that matter."""
    is_unjudged = expected.is_unjudged()
    matters = is_unjudged | ((expected.value != 0) & ~expected.is_left_alone())
    unjudged = int(is_unjudged.sum())
    elements = int(matters.sum())
    judgement.elements += elements
    judgement.unjudged_elements += unjudged
    judgement.is_bound_too_wide |= unjudged > _MOST_UNJUDGED_SHARE * elements


def _judge_values(
    expected: ExactResult | BoundedResult, actual: Tensor, judgement: ComparisonResult, has_random_inputs: bool
) -> None:
    if isinstance(expected, ExactResult):
        judgement.elements += actual.numel()
    else:
        _count_unjudged(expected, judgement)
        if expected.benchmark is not None and (errors := measure_errors(actual, expected.benchmark, expected.value)):
            judgement.errors[expected.name] = errors
    if (wrong := is_wrong(expected, actual)).any():
        judgement.observations += mismatches.wrong_values(expected, actual, wrong)
    elif isinstance(expected, BoundedResult):
        _judge_precision(expected, actual, judgement)
        if has_random_inputs and (bias := find_bias(expected, actual)):
            judgement.observations.append(bias)


def _without_ignored(expected: Expected, answer: object) -> object:
    """Puts the expected values in the place of the elements that may hold anything."""
    if isinstance(expected, CheckedResult) or expected.ignored is None or not expected.ignored.any():
        return answer
    if not isinstance(answer, Tensor) or answer.shape != expected.value.shape:
        return answer
    return torch.where(expected.ignored, expected.value.to(answer.dtype), answer.detach().cpu())


def answers_to(expectations: Sequence[Expected], returned: object, arguments: Arguments) -> list[Any] | None:
    """Lines up what was returned, and then the inputs that were changed in place, with what is expected.

    Gives None if the number of results is wrong. The first result may be returned alone.
    """
    count = sum(expected.before is None for expected in expectations)
    # An operator that only works in place may return anything.
    results = as_results(returned) if count else []
    if count and len(results) not in (1, count):
        return None
    results += [None] * (count - len(results))
    for number, expected in enumerate(expectations[:count]):
        if results[number] is None and isinstance(expected, CheckedResult) and expected.same_as:
            results[number] = arguments[expected.same_as]
    results += [compared_rows(expected, arguments[expected.name]) for expected in expectations[count:]]
    return [_without_ignored(expected, result) for expected, result in zip(expectations, results)]


def _is_trivial(expectations: Sequence[Expected], first_input: Tensor | None) -> bool:
    """Says whether zeros, or a copy of the first input, would pass without any input being changed."""
    if not all(_would_pass(each, each.before) for each in expectations if each.before is not None):
        return False
    returned = [each for each in expectations if each.before is None]
    if all(_would_pass(each, torch.zeros(each.value.shape, dtype=each.dtype)) for each in returned):
        return True
    return first_input is not None and all(_would_pass(each, first_input) for each in returned)


def _require_finite_bounds(expectations: Sequence[Expected]) -> None:
    for expected in expectations:
        if isinstance(expected, BoundedResult) and not (expected.tight + expected.loose).isfinite().all():
            raise ArithmeticError(f"the bound of {expected.name} is not finite")


def judge(
    expectations: Sequence[Expected],
    returned: object,
    arguments: Arguments,
    is_known: Callable[[Observation], bool] = lambda observation: False,
    has_random_inputs: bool = False,
) -> ComparisonResult:
    """Compares what a call returned, and what it did to its `arguments`, with what is expected.

    An observation that `is_known` hides no other. With `has_random_inputs`, a bias is looked for too.
    """
    _require_finite_bounds(expectations)
    answers = answers_to(expectations, returned, arguments)
    if answers is None:
        wanted = ", ".join(expected.name for expected in expectations if expected.before is None)
        observation = Observation(
            kind="wrong-type", message=f"{len(as_results(returned))} results were returned for: {wanted}"
        )
        return ComparisonResult([observation], was_compared=False)
    judgement = ComparisonResult(shapes={expected.name: list(expected.value.shape) for expected in expectations})
    comparable: dict[str, Tensor] = {}
    for expected, actual in zip(expectations, answers):
        if actual is None and expected.optional:
            judgement.omitted.append(expected.name)
            continue
        if isinstance(actual, Tensor):
            actual = actual.detach().cpu()
        if wrong_form := mismatches.wrong_form(expected, actual):
            judgement.observations.append(wrong_form)
            actual = _in_right_form(expected, actual) if is_known(wrong_form) else None
        if actual is None:
            judgement.was_compared = False
        else:
            comparable[expected.name] = actual
    given = [expected for expected in expectations if expected.name in comparable]
    for expected in given:
        if isinstance(expected, CheckedResult):
            _judge_checked(expected, comparable[expected.name], judgement, has_random_inputs)
        else:
            _judge_values(expected, comparable[expected.name], judgement, has_random_inputs)
    if judgement.was_compared and (failure := failed_check(given, list(comparable.values()))):
        judgement.observations.append(failure)
    if any(observation.severity == "error" and not is_known(observation) for observation in judgement.observations):
        judgement.observations = [
            observation for observation in judgement.observations if observation.severity == "error"
        ]
    if not judgement.observations:
        judgement.is_trivial = _is_trivial(given, _first_input(expectations, arguments))
    return judgement


def _first_input(expectations: Sequence[Expected], arguments: Arguments) -> Tensor | None:
    """Gives the first tensor as it was before the call, if it is small enough to be a result."""
    for name, value in arguments.items():
        if isinstance(value, Tensor):
            before = (each.before for each in expectations if each.name == name and each.before is not None)
            fits = any(each.value.shape == value.shape for each in expectations)
            return next(before, value).cpu() if fits else None
    return None
