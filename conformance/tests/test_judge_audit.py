"""Audits the judge: the right answer to each edge case is spoiled in one region at a time, and that must fail."""

import dataclasses

import pytest
import torch

from ascend_conformance._generation.space import Space
from ascend_conformance._operators import OPERATORS
from ascend_conformance._oracle.expected import BoundedResult, CheckedResult, ExactResult
from ascend_conformance._oracle.judge import judge
from ascend_conformance._running.placement import place_inputs

TILE = 16
# Their answers are judged by their properties, and their own tests spoil those.
WITH_MANY_RIGHT_ANSWERS = ("search_order", "lightning_indexer")


def expectations_of(operator, case):
    arguments = operator.arguments(case)
    return operator.expect(**arguments | {each.name: each.host for each in place_inputs(arguments, case.axes)})


def observations_on(expected, answer):
    return judge([expected], answer, {expected.name: answer}).observations


def fails(expected, answer):
    return any(observation.severity == "error" for observation in observations_on(expected, answer))


def is_in_empty_row(value):
    return value.double().isneginf() | (value == 0).all(-1, keepdim=True)


def regions_of(value):
    """Yields masks. The last index of each axis is the last request, head, row or column."""
    yield "the whole result", torch.ones(value.shape, dtype=torch.bool)
    for axis, size in enumerate(value.shape):
        starts = {"index": size - 1, "tile": (size - 1) // TILE * TILE}
        for name, start in starts.items():
            if start > 0:
                region = torch.zeros(value.shape, dtype=torch.bool)
                region.narrow(axis, start, size - start).fill_(True)
                yield f"the last {name} of axis {axis}", region
    if value.ndim:
        yield "the empty rows", is_in_empty_row(value)


def wrong_answers(expected):
    """Yields answers that are grossly wrong, each with the elements in which it is. They do not look at the bounds."""
    if isinstance(expected, ExactResult):
        flipped = ~expected.value if expected.dtype == torch.bool else (expected.value == 0).to(expected.dtype)
        yield "other values", flipped, torch.ones(flipped.shape, dtype=torch.bool)
        return
    value = expected.value.nan_to_num(posinf=0, neginf=0)
    typical = float(value.square().mean().sqrt())
    step = value.abs().clamp(min=typical if typical > 1e-3 else 1)
    yield "a shift by the typical size", value + step, torch.ones(value.shape, dtype=torch.bool)
    # The terms of dq and dk cancel. What is left may be less than one rounding of a term, and 0 is then right.
    rounding = torch.finfo(expected.dtype).eps / 2 if expected.name in ("dq", "dk") else 0
    yield "zeros", torch.zeros_like(value), value.abs() >= max(typical, 1e-3, rounding)
    # With a single key, a gradient is 0 because its terms cancel, and rounding leaves a little of them.
    if typical > 0 or expected.name not in ("dq", "dk"):
        yield "a small average", torch.full_like(value, 0.01), is_in_empty_row(expected.value)


def audit(expected):
    """Gives the number of spoiled answers, and those that passed although their elements count as judged."""
    if isinstance(expected, BoundedResult):
        expected = dataclasses.replace(expected, benchmark=None)
    expected = dataclasses.replace(expected, rows=None)
    right = expected.value.to(expected.dtype)
    if expected.before is not None:
        right = torch.where(expected.before.isnan() & right.isnan(), expected.before, right)
    assert not observations_on(expected, right)
    judged = ~expected.is_unjudged() if isinstance(expected, BoundedResult) else True
    if expected.ignored is not None:
        judged = judged & ~expected.ignored
    tried, passed = 0, []
    for spoil, wrong, is_gross in wrong_answers(expected):
        for name, region in regions_of(expected.value):
            if (region & is_gross & judged).any():
                tried += 1
                if not fails(expected, torch.where(region, wrong.to(expected.dtype), right)):
                    passed.append(f"{spoil} in {name} of {expected.name}")
    return tried, passed


@pytest.mark.parametrize("name", [name for name in OPERATORS if name not in WITH_MANY_RIGHT_ANSWERS])
@pytest.mark.slow
@pytest.mark.sweep(sample="^(?!.*backward|sparse|mla|varlen|gated_delta_rule_step)")
def test_every_spoiled_region_fails(name):
    operator = OPERATORS[name]
    edges = Space.of(operator).edge_cases()
    tried = elements = unjudged = 0
    passed = []
    for case in edges:
        for expected in expectations_of(operator, case):
            if isinstance(expected, CheckedResult) or not expected.value.numel():
                continue
            count, misses = audit(expected)
            tried += count
            passed += [f"{miss}: {operator.describe(case)}" for miss in misses]
            elements += expected.value.numel()
            unjudged += int(expected.is_unjudged().sum()) if isinstance(expected, BoundedResult) else 0
    print(f"{name}: {tried} spoiled answers; {unjudged} of {elements} elements are not judged")
    assert passed == []
    assert tried > 2 * len(edges)
    assert unjudged <= elements * (0.03 if name.endswith("attention_backward") else 0.005)


def test_every_spoiled_order_fails():
    operator = OPERATORS["search_order"]
    for case in Space.of(operator).edge_cases():
        (expected,) = expectations_of(operator, case)
        if len(expected.value) > 1:
            assert fails(expected, expected.value.clamp(min=1))
