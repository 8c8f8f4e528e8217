"""The cache write, RoPE, the convolution, and mHC's later steps: what their edge cases, bounds and laws find."""

import functools

import pytest
import torch

import ascend_references
from ascend_conformance._generation.space import Space
from ascend_conformance._operators import OPERATORS
from ascend_conformance._oracle.judge import answers_to, judge
from ascend_conformance._oracle.laws import LawComparison
from ascend_conformance._running.placement import place_inputs

SMALL = 20_000


def placed(operator, case):
    arguments = operator.arguments(case)
    return arguments | {each.name: each.host for each in place_inputs(arguments, case.axes, operator.mutated)}


@functools.cache
def small_edges(name):
    operator = OPERATORS[name]
    cases = [case for case in Space.of(operator).edge_cases() if operator.cost(case.axes) < SMALL]
    return [case for case in cases if not any(str(value).startswith("far") for value in case.axes.values())]


def first_kinds(name, implementation):
    """Gives the kinds of observation on the first edge case that has an error, or else on all of them."""
    operator = OPERATORS[name]
    kinds = set()
    for case in small_edges(name):
        arguments = placed(operator, case)
        expected = operator.expect(**arguments)
        observations = judge(expected, implementation(**arguments), arguments).observations
        if any(observation.is_error for observation in observations):
            return {observation.kind for observation in observations}
        kinds |= {observation.kind for observation in observations}
    return kinds


def changed(name, **changes):
    """Makes a fault: the reference, called with arguments that these functions have changed."""

    def implementation(**given):
        new = {key: change(given[key]) for key, change in changes.items() if given.get(key) is not None}
        return getattr(ascend_references, name)(**given | new)

    return pytest.param(name, implementation, id=f"{name}-{'-'.join(changes)}")


def through(dtype):
    return lambda tensor: tensor.to(dtype).to(tensor.dtype)


def by_way_of_fp16(tensor):
    """Is harmless on ordinary bf16 numbers."""
    return through(torch.float16)(tensor) if tensor.dtype == torch.bfloat16 else tensor


@pytest.mark.parametrize(
    ("name", "implementation"),
    [
        changed("write_cache", slots=lambda slots: slots.masked_fill(slots == 0, -1)),
        changed("write_cache", slots=lambda slots: slots.clamp(min=0)),
        changed("write_cache", v=lambda v: v + 0),
        changed("rope", inverse=lambda inverse: False),
        changed("rope", style=lambda style: style.removesuffix("_to_half")),
        changed("rope", x=lambda x: x + 0 * x),
        changed("rope", x=lambda x: torch.where(x.isinf(), x, by_way_of_fp16(x))),
        changed("causal_conv1d", bias=torch.zeros_like),
        changed("causal_conv1d", has_state=torch.ones_like),
        changed("causal_conv1d", accepted=lambda accepted: accepted.clamp(max=2)),
        changed("causal_conv1d", states=torch.clone),
        changed("causal_conv1d", slots=lambda slots: slots.clamp(min=0)),
        changed("mhc_post", h_res=lambda h_res: h_res.mT),
        changed("mhc_post", x=by_way_of_fp16),
        changed("sinkhorn", iterations=lambda count: count - count // 100),
        changed("sinkhorn", eps=lambda eps: max(eps, 1e-6)),
        changed("sinkhorn", logits=through(torch.bfloat16)),
    ],
)
def test_an_edge_case_finds_the_fault(name, implementation):
    assert first_kinds(name, implementation) == {"wrong-value"}


def rope_in_the_dtype_of_x(x, cos, sin, positions, *, style, start, inverse):
    """Rounds the tables and both products, and then their sum."""
    zeros = torch.zeros_like(cos, dtype=x.dtype)
    options = {"style": style, "start": start, "inverse": inverse}
    finite = x.nan_to_num(posinf=0, neginf=0)
    with_cosines = ascend_references.rope(x, cos.to(x.dtype), zeros, positions, **options)
    with_sines = ascend_references.rope(finite, zeros, sin.to(x.dtype), positions, **options)
    return with_cosines + (with_sines - ascend_references.rope(finite, zeros, zeros, positions, **options))


def mhc_post_in_half_precision(x, h_res, h_out, h_post):
    y = h_post.to(x.dtype)[:, :, None] * h_out[:, None]
    for stream in range(x.shape[1]):
        y = y + h_res[:, stream, :, None].to(x.dtype) * x[:, stream, None]
    return y


@pytest.mark.parametrize(
    ("name", "implementation"), [("rope", rope_in_the_dtype_of_x), ("mhc_post", mhc_post_in_half_precision)]
)
def test_arithmetic_in_half_precision_is_a_warning(name, implementation):
    assert first_kinds(name, implementation) == {"reduced-precision"}


def test_the_rows_of_padding_may_hold_anything():
    def convolve(x, slots, cu_seqlens, **others):
        out = ascend_references.causal_conv1d(x, slots=slots, cu_seqlens=cu_seqlens, **others)
        return out.masked_fill((slots < 0).repeat_interleave(cu_seqlens.diff())[:, None], torch.nan)

    assert first_kinds("causal_conv1d", convolve) == set()


def kinds_from_the_law(name, law, spoil):
    """Runs a law's edge case with the reference. Only in the law's further calls are the arguments spoiled."""
    operator = OPERATORS[name]
    case = next(case for case in small_edges(name) if case.axes["law"] == law)
    arguments = placed(operator, case)
    expected = operator.expect(**arguments)
    first = answers_to(expected, operator.reference(**arguments), arguments)
    comparison = LawComparison(*operator.law_and_follow_up(case, placed(operator, case)), expected, first)

    def run(**changes):
        return operator.reference(**spoil(operator.arguments(case) | changes))

    for given in comparison.follow_up.calls:
        comparison.add(run(**given), given)
    if comparison.follow_up.chain is not None:
        comparison.add(*comparison.follow_up.chain(run))
    return [observation.kind for observation in comparison.judge()]


@pytest.mark.parametrize(
    ("name", "law", "spoiled"),
    [
        ("causal_conv1d", "cut", "states"),
        ("causal_conv1d", "steps", "states"),
        ("causal_conv1d", "alone", "x"),
        ("rope", "alone", "sin"),
        ("sinkhorn", "alone", "logits"),
    ],
)
def test_a_law_holds_for_the_reference_and_can_be_broken(name, law, spoiled):
    assert kinds_from_the_law(name, law, lambda given: given) == []
    assert kinds_from_the_law(name, law, lambda given: given | {spoiled: -given[spoiled]}) == ["broken-law"]


@pytest.mark.parametrize(
    ("operator", "adapter"),
    [
        (name, adapter)
        for name in ("write_cache", "rope", "causal_conv1d", "mhc_post", "sinkhorn")
        for adapter in OPERATORS[name].details.npu_adapters
    ],
)
@pytest.mark.sweep(sample="conv1d")
def test_an_adapter_converts_to_and_from_the_vendors_conventions(check, operator, adapter):
    result = check(operator, f"adapters_on_references.py:{adapter}", ["law=none"], cases=30)
    assert (result.verdict, [f.message for f in result.findings if f.kind != "missing-refusal"]) == ("pass", [])


def test_no_layout_moves_an_infinity_into_the_rotated_columns():
    rope = OPERATORS["rope"]
    wanted = {"T": 4, "H": 4, "D": 8, "R": 2, "start": "last", "values.x": "infinite_rest"}
    for layout in ("expanded", "expanded_last"):
        case = Space.of(rope).closest_valid_case(wanted | {"strides.x": layout})
        assert placed(rope, case)["x"][..., -2:].isfinite().all()


def test_half_is_a_style_as_well_as_a_name_of_fp16():
    case = Space.of(OPERATORS["rope"], ["style=half dtype=half"]).closest_valid_case({"style": "interleaved"})
    assert (case.axes["style"], case.axes["dtype"]) == ("half", "float16")
