"""Puts into words how a result differs from what is expected."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ascend_conformance._model.observation import Observation
from ascend_conformance._oracle.comparison import compare, show_element
from ascend_conformance._oracle.elements import first_index, holds_poison, share_of
from ascend_conformance._oracle.expected import BoundedResult, ExactResult, Expected, true_index


def wrong_form(expected: Expected, actual: object) -> Observation | None:
    """Describes a result that is no tensor, or has the wrong shape or dtype."""
    if not isinstance(actual, Tensor):
        kind = "wrong-type"
        problem = "is None, not a tensor" if actual is None else f"is a {type(actual).__name__}, not a tensor"
    elif actual.shape != expected.value.shape:
        kind = "wrong-shape"
        problem = f"has shape {list(actual.shape)}, but should have {list(expected.value.shape)}"
    elif actual.dtype != expected.dtype:
        kind = "wrong-dtype"
        problem = f"has dtype {actual.dtype}, but should have {expected.dtype}"
    else:
        return None
    return Observation(kind=kind, message=f"{expected.name} {problem}", argument=expected.name, variety=expected.name)


def _never_written(actual: Tensor, wrong: Tensor) -> Tensor:
    unwritten = wrong & holds_poison(actual)
    # One byte in 128 looks like poison by chance.
    may_be_chance = actual.element_size() == 1 and actual.dtype != torch.bool
    return torch.zeros_like(wrong) if may_be_chance and not unwritten.equal(wrong) else unwritten


def _message(expected: ExactResult | BoundedResult, actual: Tensor, index: tuple[int, ...], variety: str) -> str:
    element = f"{expected.name}{list(true_index(expected, index))}"
    wanted = show_element(expected.value, index)
    if isinstance(expected, BoundedResult) and expected.value[index].isfinite() and expected.loose[index]:
        wanted += f" ± {expected.loose[index].item():.2g}"
    if variety == "unwritten":
        return f"{element} was never written, or was copied from outside the inputs; it should be {wanted}"
    remark = f", an {variety}," if variety in ("overflow", "underflow") else ","
    return f"{element} is {show_element(actual, index)}{remark} but should be {wanted}"


def wrong_values(expected: ExactResult | BoundedResult, actual: Tensor, wrong: Tensor) -> Iterator[Observation]:
    """Describes the wrong elements, once for each way of being wrong: never written, NaN, infinite or just off."""
    unwritten = _never_written(actual, wrong)
    varieties = {"unwritten": unwritten}
    if isinstance(expected, BoundedResult):
        wide = actual.double()
        varieties |= {"nan": wide.isnan(), "overflow": wide.isposinf(), "underflow": wide.isneginf()}
    varieties["value"] = wrong
    undescribed = wrong
    for variety, candidates in varieties.items():
        flags = candidates & undescribed
        undescribed = undescribed & ~candidates
        if flags.any():
            index = first_index(flags)
            yield Observation(
                kind="unwritten-result" if variety == "unwritten" else "wrong-value",
                message=f"{_message(expected, actual, index, variety)} ({share_of(flags)})",
                argument=expected.name,
                index=true_index(expected, index),
                variety=f"{expected.name} {variety}",
                comparison=compare(expected, actual, wrong, index, unwritten),
            )


def reduced_precision(expected: BoundedResult, actual: Tensor, bound_used: Tensor) -> Observation:
    """Describes the element that is furthest past its tight bound."""
    coarse = bound_used > 1
    index = first_index(coarse, bound_used)
    place = true_index(expected, index)
    message = (
        f"{expected.name}{list(place)} is {show_element(actual, index)}, but fp32 arithmetic would give "
        f"{show_element(expected.value, index)} ± {expected.tight[index].item():.2g} ({share_of(coarse)}); "
        f"it is inside the loose bound of ± {expected.loose[index].item():.2g}, which allows for intermediate "
        "values in the input's dtype"
    )
    return Observation(
        kind="reduced-precision",
        message=message,
        argument=expected.name,
        index=place,
        comparison=compare(expected, actual, coarse, index),
    )
