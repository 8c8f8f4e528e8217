"""How a user's callable is taken."""

import pytest


def test_a_refusal_suggests_the_domain_that_passes(check):
    finding = check("gather", "in_torch.py:gather_refusing_halves").findings[0]
    clause = finding.suggestion.partition("--only ")[2].partition(", or")[0]
    assert (finding.kind, clause) == ("exception", "dtype=float32,int32,int8,int64")
    assert check("gather", "in_torch.py:gather_refusing_halves", [clause]).verdict == "pass"


def test_declined_cases_are_shown_and_do_not_count(check):
    result = check("gather", "in_torch.py:gather_declining_strides")
    assert (result.verdict, result.cases) == ("pass", 60)
    assert result.declined["contiguous tables only"] > 5


@pytest.mark.parametrize(("name", "verdict"), [("all", "not_run"), ("most", "inconclusive")])
@pytest.mark.sweep(sample="most")
def test_too_few_judged_cases_are_no_pass(check, name, verdict):
    assert check("gather", f"in_torch.py:gather_declining_{name}", cases=30).verdict == verdict


def test_a_domain_on_the_callable_is_kept_and_stated(check):
    result = check("gather", "in_torch.py:gather_with_a_domain")
    assert (result.verdict, result.domain) == ("pass", ["C=16..256:16", "M=R", "strides=contiguous"])


def test_an_invalid_input_that_is_taken_is_a_warning(check):
    (finding,) = check("softmax_lse", "in_torch.py:softmax", cases=1).findings
    assert (finding.kind, finding.severity) == ("missing-refusal", "warning")


def test_what_is_not_offered_or_returned_is_said(check):
    assert "options not tested: out." in check("softmax_lse", "in_torch.py:softmax", cases=1).notes[0]
    assert "lse: it is not returned" in check("softmax_lse", "in_torch.py:softmax_into", cases=1).not_checked


@pytest.mark.parametrize(
    ("implementation", "reason"),
    [
        ("in_torch.py:gather_with_more", "requires `block`"),
        ("in_torch.py:gathr", "did you mean gather?"),
        ("in_torch.py:softmax", "cannot take gather's arguments"),
        ("in_triton.py:_assembly", "is a Triton kernel"),
        ("no_such_module:f", "No module named 'no_such_module'"),
    ],
)
def test_what_cannot_be_loaded_is_not_run(check, implementation, reason):
    result = check("gather", implementation)
    assert result.verdict == "not_run"
    assert result.is_setup_error
    assert reason in result.reason


def test_a_result_that_is_never_returned_is_said_to_be_so_even_if_some_calls_fail(check):
    result = check("softmax_lse", "in_torch.py:softmax_alone_and_short", ["N=1..9 M=1..3 rank=2"], cases=20)
    assert "lse: it is not returned" in result.not_checked
    assert result.verdict == "fail"
