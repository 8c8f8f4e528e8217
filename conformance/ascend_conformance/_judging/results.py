"""Judges what an implementation returned."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ascend_conformance._judging.comparison import compare, show_element
from ascend_conformance._judging.expected import Bounded, Exact, Expected, Satisfying
from ascend_conformance._judging.precision import Errors, measure_errors
from ascend_conformance._judging.symptom import Symptom
from ascend_sim._host.allocator import POISON

_INTEGER_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# A case says too little to count if more than this share of one of its results cannot be judged.
_MOST_UNJUDGED_SHARE = 0.5


@dataclass
class Judgement:
    symptoms: list[Symptom] = field(default_factory=list)
    bound_used: float | None = None
    is_trivial: bool = False
    omitted: list[str] = field(default_factory=list)
    errors: dict[str, Errors] = field(default_factory=dict)
    scores: dict[str, tuple[float, float]] = field(default_factory=dict)  # of the result, and of the trivial answer
    was_compared: bool = True  # False if a result had no form in which its values could be compared
    elements: int = 0
    unjudged_elements: int = 0
    is_bound_too_wide: bool = False


def bits_of(tensor: Tensor) -> Tensor:
    return tensor.view(_INTEGER_OF_SIZE[tensor.element_size()])


def _holds_poison(actual: Tensor) -> Tensor:
    pattern = POISON.to_bytes(2, "little") * 4
    size = actual.element_size()
    matches = [
        bits_of(actual) == int.from_bytes(pattern[start : start + size], "little", signed=True)
        for start in (0, size % 2)
    ]
    return matches[0] | matches[1]


def bits_differ(actual: Tensor, expected: Tensor) -> Tensor:
    """Flags the elements that differ, where any NaN equals any NaN."""
    # Poison is a NaN too, but not one that the implementation wrote.
    both_nan = actual.isnan() & expected.isnan() & ~_holds_poison(actual)
    return (bits_of(actual) != bits_of(expected)) & ~both_nan


def is_wrong(expected: Exact | Bounded, actual: Tensor) -> Tensor:
    if isinstance(expected, Exact):
        return bits_differ(actual, expected.value)
    return ~(expected.error(actual) <= expected.loose)


def first_index(flags: Tensor, weights: Tensor | None = None) -> tuple[int, ...]:
    ranked = flags.to(torch.uint8) if weights is None else weights.where(flags, -1)
    return tuple(map(int, np.unravel_index(int(ranked.argmax()), flags.shape)))


def share_of(flags: Tensor) -> str:
    return f"{int(flags.sum()):,} of {flags.numel():,} elements"


def _wrong_values(expected: Exact | Bounded, actual: Tensor, wrong: Tensor) -> Iterator[Symptom]:
    all_wrong, unwritten = wrong, wrong & _holds_poison(actual)
    # One byte in 128 looks like poison by chance.
    if actual.element_size() == 1 and actual.dtype != torch.bool and not torch.equal(unwritten, wrong):
        unwritten = torch.zeros_like(wrong)
    varieties = {"unwritten": unwritten}
    if isinstance(expected, Bounded):
        wide = actual.double()
        varieties |= {"nan": wide.isnan(), "overflow": wide.isposinf(), "underflow": wide.isneginf()}
    for variety, flags in (varieties | {"value": wrong}).items():
        flags, wrong = flags & wrong, wrong & ~flags
        if not flags.any():
            continue
        index = first_index(flags)
        element, wanted = f"{expected.name}{list(index)}", show_element(expected.value, index)
        if isinstance(expected, Bounded) and expected.value[index].isfinite() and expected.loose[index]:
            wanted += f" ± {expected.loose[index].item():.2g}"
        if variety == "unwritten":
            kind = "unwritten-result"
            message = f"{element} was never written, or was copied from outside the inputs; it should be {wanted}"
        else:
            kind, remark = "wrong-value", f", an {variety}," if variety.endswith("flow") else ","
            message = f"{element} is {show_element(actual, index)}{remark} but should be {wanted}"
        details = f"{message} ({share_of(flags)})"
        yield Symptom(
            kind=kind,
            message=details,
            argument=expected.name,
            index=index,
            variety=f"{expected.name} {variety}",
            comparison=compare(expected, actual, all_wrong, index, unwritten),
        )


def _judge_precision(expected: Bounded, actual: Tensor, judgement: Judgement) -> None:
    error = expected.error(actual)
    used = (error / expected.tight).masked_fill(error == 0, 0).clamp(max=1e30)
    judgement.bound_used = max(judgement.bound_used or 0.0, float(used.max()) if used.numel() else 0.0)
    if (coarse := used > 1).any():
        index = first_index(coarse, used)
        message = (
            f"{expected.name}{list(index)} is {show_element(actual, index)}, but fp32 arithmetic would give "
            f"{show_element(expected.value, index)} ± {expected.tight[index].item():.2g} ({share_of(coarse)}); "
            f"it is inside the loose bound of ± {expected.loose[index].item():.2g}, which allows for intermediate "
            "values in the input's dtype"
        )
        facts: dict[str, Any] = {"index": index, "comparison": compare(expected, actual, coarse, index)}
        judgement.symptoms.append(
            Symptom(kind="reduced-precision", severity="warning", message=message, argument=expected.name, **facts)
        )


def _wrong_form(expected: Expected, actual: object) -> Symptom | None:
    if not isinstance(actual, Tensor):
        kind, problem = "wrong-type", f"is {'None' if actual is None else f'a {type(actual).__name__}'}, not a tensor"
    elif actual.shape != expected.value.shape:
        kind, problem = "wrong-shape", f"has shape {list(actual.shape)}, but should have {list(expected.value.shape)}"
    elif actual.dtype != expected.dtype:
        kind, problem = "wrong-dtype", f"has dtype {actual.dtype}, but should have {expected.dtype}"
    else:
        return None
    return Symptom(kind=kind, message=f"{expected.name} {problem}", argument=expected.name, variety=expected.name)


def _judge_properties(expected: Satisfying, actual: Tensor, judgement: Judgement) -> None:
    if problem := expected.problem(actual):
        message = f"{expected.name} {problem[1]}"
        judgement.symptoms.append(
            Symptom(kind="wrong-value", message=message, argument=expected.name, variety=problem[0])
        )
    baseline = expected.scores(expected.value)
    judgement.scores = {name: (score, baseline[name]) for name, score in expected.scores(actual).items()}


def _would_pass(expected: Expected, answer: Tensor) -> bool:
    if isinstance(expected, Satisfying):
        return expected.problem(expected.value) is None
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


def _judge_values(expected: Expected, actual: Tensor, judgement: Judgement) -> None:
    if isinstance(expected, Satisfying):
        _judge_properties(expected, actual, judgement)
        return
    judgement.elements += actual.numel()
    if isinstance(expected, Bounded):
        unjudged = int(expected.is_unjudged().sum())
        judgement.unjudged_elements += unjudged
        judgement.is_bound_too_wide |= unjudged > _MOST_UNJUDGED_SHARE * actual.numel()
        if expected.benchmark is not None and (errors := measure_errors(actual, expected.benchmark, expected.value)):
            judgement.errors[expected.name] = errors
    if (wrong := is_wrong(expected, actual)).any():
        judgement.symptoms += _wrong_values(expected, actual, wrong)
    elif isinstance(expected, Bounded):
        _judge_precision(expected, actual, judgement)


def judge(
    expectations: Sequence[Expected],
    returned: object,
    first_input: Tensor,
    is_known: Callable[[Symptom], bool] = lambda symptom: False,
) -> Judgement:
    """Compares what was returned with what is expected. A symptom that `is_known` hides no other."""
    results = as_results(returned)
    if len(results) not in (1, len(expectations)):
        wanted = ", ".join(expected.name for expected in expectations)
        symptom = Symptom(kind="wrong-type", message=f"{len(results)} results were returned for: {wanted}")
        return Judgement([symptom], was_compared=False)
    judgement = Judgement()
    zeros_pass = copy_passes = True
    for expected, actual in zip(expectations, results + [None] * len(expectations)):
        if isinstance(expected, Bounded) and not (expected.tight.isfinite().all() and expected.loose.isfinite().all()):
            raise ArithmeticError(f"the bound of {expected.name} is not finite")
        if actual is None and expected.optional:
            judgement.omitted.append(expected.name)
            continue
        zeros_pass = zeros_pass and _would_pass(expected, torch.zeros(expected.value.shape, dtype=expected.dtype))
        copy_passes = copy_passes and _would_pass(expected, first_input)
        if isinstance(actual, Tensor):
            actual = actual.detach().cpu()
        if wrong_form := _wrong_form(expected, actual):
            judgement.symptoms.append(wrong_form)
            actual = _in_right_form(expected, actual) if is_known(wrong_form) else None
        if actual is None:
            judgement.was_compared = False
        else:
            _judge_values(expected, actual, judgement)
    if any(symptom.severity == "error" and not is_known(symptom) for symptom in judgement.symptoms):
        judgement.symptoms = [symptom for symptom in judgement.symptoms if symptom.severity == "error"]
    judgement.is_trivial = (zeros_pass or copy_passes) and not judgement.symptoms
    return judgement
