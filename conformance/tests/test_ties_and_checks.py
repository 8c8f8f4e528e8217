"""Ties, an operator's own check and untouched elements neither hide a fault nor invent one."""

import pytest

FILE = "routing.py:"
CONTIGUOUS = ["strides=contiguous"]


@pytest.mark.parametrize(
    ("operator", "name"),
    [
        ("gate", "gate_from_logits"),
        ("route", "route"),
        ("sample", "sample_returning_the_token"),
        ("argmax_with_a_true_law", "argmax"),
        ("argmax", "argmax_last_of_equals"),
        ("by_expert", "by_expert"),
        ("norm_in_place", "norm_in_place_by_adding"),
        ("norm_into_a_cache", "norm_into_a_cache"),
    ],
)
def test_a_right_implementation_passes(check, operator, name):
    result = check(FILE + operator, FILE + name, CONTIGUOUS)
    assert [finding.message for finding in result.findings] == []
    assert result.verdict == "pass", result.reason


@pytest.mark.parametrize(
    ("operator", "name", "kind", "text"),
    [
        ("gate", "gate_one_short", "wrong-value", "out["),
        ("route", "route_with_even_weights", "wrong-value", "weights["),
        ("sample", "sample_the_worst", "wrong-value", "(negated, token) fails the operator's check"),
        ("argmax_with_a_false_law", "argmax", "broken-law", "the law `negated`"),
        ("argmax", "argmax_without_the_last", "wrong-value", "out["),
        ("by_expert", "by_expert_in_reverse", "wrong-value", "out["),
        ("norm_into_a_cache", "norm_into_a_cache_one_percent_low", "wrong-value", "too small in size"),
    ],
)
def test_a_wrong_implementation_fails(check, operator, name, kind, text):
    result = check(FILE + operator, FILE + name, CONTIGUOUS, exit_first=True)
    error = next(finding for finding in result.findings if finding.severity == "error")
    assert error.kind == kind
    assert text in error.message


def test_a_result_that_nothing_judges_is_never_a_pass(check):
    result = check(f"{FILE}route_without_a_bound", f"{FILE}route_with_even_weights", CONTIGUOUS)
    assert result.verdict == "inconclusive"
    assert "`bound`" in result.reason
