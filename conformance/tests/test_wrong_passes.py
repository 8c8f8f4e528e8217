"""Faults that are easy to overlook must fail, and what was not judged must not count."""

import itertools
import re

import pytest
import torch

from ascend_conformance._generation.octaves import octave_cases
from ascend_conformance._generation.sampling import generate
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Size
from ascend_conformance._operators import OPERATORS
from ascend_conformance._oracle.expected import BoundedResult, ExactResult
from ascend_conformance._oracle.judge import judge
from ascend_conformance._oracle.laws import FollowUp, LawComparison, repeat
from ascend_reports.internal import facts_of

FILE = "misjudged.py:"
PRODUCTION = "dtype=bfloat16 D=128 Dv=D Skv=Sq Sq=128..:128 strides=contiguous"


def errors(result):
    return sorted({finding.kind for finding in result.findings if finding.severity == "error"})


@pytest.mark.parametrize("operator", [name for name in OPERATORS if "attention" in name])
def test_a_row_that_sees_no_key_may_not_hold_an_average(check, operator):
    result = check(operator, f"{FILE}{operator}_averaging", ["dtype=bfloat16"], cases=1, exit_first=True)
    assert errors(result) == ["wrong-value"]


@pytest.mark.parametrize(
    ("operator", "name", "only"),
    [
        ("softmax_lse", "softmax_scaled_on_low_rows", ""),
        ("attention_backward", "backward_dropping_low_rows", "dtype=bfloat16"),
        ("attention_backward", "backward_shrinking_dq", "dtype=bfloat16 D=128 Dv=D Skv=Sq Sq=256 values.q=normal"),
    ],
)
def test_a_gross_error_is_more_than_a_warning(check, operator, name, only):
    assert errors(check(operator, FILE + name, [only], cases=1, exit_first=True)) == ["wrong-value"]


@pytest.mark.parametrize(
    ("operator", "name", "only"),
    [
        ("attention", "attention_causal_within_a_tile", PRODUCTION),
        ("attention_backward", "backward_without_dq_when_long", PRODUCTION),
        ("attention", "attention_with_a_short_window", ""),
        ("attention", "attention_stopping_at_a_hidden_tile", ""),
        ("attention", "attention_through_float16", "dtype=bfloat16"),
        ("attention_backward", "backward_through_float16", "dtype=bfloat16 values.v=normal"),
        ("varlen_attention", "varlen_assuming_equal_lengths", ""),
        ("varlen_attention", "varlen_keeping_keys_of_idle_requests", ""),
        ("paged_attention", "paged_with_one_tile_of_queries", ""),
    ],
)
@pytest.mark.sweep(sample="when_long|assuming|short_window")
def test_the_fixed_cases_reach_long_and_unusual_inputs(check, operator, name, only):
    assert errors(check(operator, FILE + name, [only], cases=1, exit_first=True)) == ["wrong-value"]


def test_equal_totals_that_a_domain_states_mean_equal_lengths():
    space = Space.of(OPERATORS["varlen_attention"], ["Tk=Tq"])
    assert (
        space.closest_valid_case({"B": 3, "Tq": 40, "values.lengths": "other_splits"}).axes["values.lengths"]
        != "other_splits"
    )


def test_a_domain_of_large_cases_gets_a_larger_budget():
    space = Space.of(OPERATORS["attention"], [PRODUCTION])
    drawn = itertools.islice(generate(space, 0, space.budget(1 << 16)), 100)
    assert any(case.axes["Sq"] > 128 and case.axes["causal"] == "True" for case in drawn)


def test_a_law_makes_no_call_with_options_that_the_domain_leaves_out(check):
    result = check(
        "attention", f"{FILE}attention_only_causal", ["causal=True sinks=normal B=0..3 Sq=1..40 Skv=1..400"], cases=1
    )
    assert result.verdict == "pass"
    assert any(reason.startswith("the law `split`") for reason in result.not_checked)


def test_only_a_deliberate_not_implemented_error_declines(check):
    small = ["B=1..3 Hq=1..4 Sq=1..40 Skv=1..40"]
    accident = check("attention", f"{FILE}attention_mixing_dtypes", small, cases=1)
    assert accident.verdict == "inconclusive"
    assert "bitwise_and" in accident.reason
    meant = check("attention", f"{FILE}attention_declining_causal", small, cases=1)
    assert meant.verdict == "pass"
    assert "causal=True: every such case was declined" in meant.not_checked


@pytest.mark.parametrize(
    ("value", "kinds"), [(65_600.0, []), (60_000.0, ["wrong-value"]), (-65_600.0, ["wrong-value"])]
)
def test_an_infinity_is_right_only_past_float16s_range(value, kinds):
    bound = torch.tensor([100.0], dtype=torch.float64)
    expected = BoundedResult("dk", torch.tensor([value], dtype=torch.float64), torch.float16, bound, bound)
    judged = judge([expected], torch.tensor([torch.inf], dtype=torch.float16), {})
    assert [observation.kind for observation in judged.observations] == kinds


def test_scores_in_the_inputs_dtype_are_only_a_warning(check):
    result = check("attention", f"{FILE}attention_eager", ["dtype=bfloat16"], cases=100)
    assert result.verdict == "pass"
    assert "reduced-precision" in {finding.kind for finding in result.findings}


def test_a_pass_does_not_rest_on_a_bound_that_rejects_nothing(check):
    result = check(f"{FILE}loosely_bounded", f"{FILE}loosely_bounded_wrong_late")
    assert result.verdict == "inconclusive"
    assert "too wide" in result.reason
    assert result.unjudged_elements > result.elements / 2
    assert "% of the result elements" in dict(facts_of(result))["not judged"]
    narrow = check(f"{FILE}loosely_bounded", f"{FILE}loosely_bounded_wrong_late", ["N=1..8"])
    assert (narrow.verdict, narrow.unjudged_elements) == ("pass", 0)


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("only", ["", "dtype=float16", "Skv=Sq D=64", "N=16..1000000:16"])
def test_every_octave_of_each_axis_has_a_case(name, only):
    operator = OPERATORS[name]
    names = {axis.name for axis in operator.axes}
    space = Space.of(operator, [only] if set(re.findall(r"\b[A-Z]\w*|dtype", only)) <= names else [])
    edges = space.edge_cases()
    cases = edges + octave_cases(space, edges, 1 << 21)
    for axis in operator.axes:
        if isinstance(axis, Size) and axis.option is None and not (axis.name in ("D", "Dv") and "D=" in only):
            octaves = {(case.axes.get(axis.name, 0) - 1).bit_length() for case in cases}
            assert octaves >= set(range(5, max(octaves))), axis.name


def test_the_largest_size_of_a_domain_is_reached():
    space = Space.of(OPERATORS["softmax_lse"], ["N=16..1000000:16"])
    assert max(case.axes["N"] for case in octave_cases(space, space.edge_cases(), 1 << 21)) == 1_000_000


def test_a_fault_in_one_octave_is_found(check):
    (finding,) = check("softmax_lse", f"{FILE}softmax_wrong_in_one_octave", cases=1, exit_first=True).findings
    assert (finding.kind, finding.case["axes"]["N"].bit_length()) == ("wrong-value", 15)


@pytest.mark.parametrize(("name", "faulty"), [("wide_sum", "wide_sum_short"), ("to_fp8", "to_fp8_unscaled")])
def test_results_in_fp64_and_fp8_are_judged(check, name, faulty):
    right = check(FILE + name, FILE + name, strict=True)
    assert (right.verdict, right.reason) == ("pass", None)
    assert errors(check(FILE + name, FILE + faulty, exit_first=True)) == ["wrong-value"]


def test_invalid_inputs_are_tried_however_large_the_domain_is(check):
    result = check("softmax_lse", f"{FILE}softmax_taking_anything", ["N=70000 M=1 rank=2"], cases=1)
    assert [finding.kind for finding in result.findings] == ["missing-refusal"]


def test_invalid_inputs_that_cannot_be_made_are_listed(check):
    result = check("softmax_lse", f"{FILE}softmax_taking_anything", ["N=0"], cases=1)
    assert any(reason.startswith("invalid inputs") for reason in result.not_checked)


@pytest.mark.parametrize(
    ("again", "kinds"), [([0.0, torch.nan], []), ([-0.0, torch.nan], ["broken-law"]), ([0.0, 1.0], ["broken-law"])]
)
def test_a_law_compares_an_exact_result_bit_for_bit(again, kinds):
    value = torch.tensor([0.0, torch.nan])
    trial = LawComparison(repeat("x"), FollowUp([{}]), [ExactResult("out", value)], value.clone())
    trial.add(torch.tensor(again), {})
    assert [observation.kind for observation in trial.judge()] == kinds


@pytest.mark.parametrize("name", ["paged_attention", "mla_attention", "sparse_attention"])
def test_paged_cases_are_tested_for_a_bias_too(name):
    operator = OPERATORS[name]
    assert sum(map(operator.has_random_inputs, Space.of(operator).edge_cases())) >= 10
