import pytest

from ascend_reports import Results
from ascend_reports._diff import compare
from ascend_reports._markdown import render_changes


def changes(old, new, **settings):
    found = compare(Results(checks=old), Results(checks=new, settings=settings))
    return [change.heading + "!" * change.is_regression for change in found]


def test_findings_are_followed_across_edits_that_move_their_lines(check, finding):
    old = [finding("race", line=3), finding(trigger=["N=0"])]
    new = [finding("race", line=9), finding("race", line=3, text="y = load(q)"), finding(trigger=["dtype=float16"])]
    assert changes([check("fail", findings=old)], [check("fail", findings=new)]) == [
        "new!",
        "new!",
        "fixed",
        "unchanged",
    ]


def test_a_new_warning_is_a_regression_only_if_it_fails(check, finding):
    warned = [check(findings=[finding(severity="warning")])]
    assert (changes([check()], warned), changes([check()], warned, strict=True)) == (["new"], ["new!"])


def test_what_was_not_checked_again_is_not_fixed(check, finding):
    failing = [check("fail", findings=[finding()])]
    assert changes(failing, [check()]) == ["fixed", "verdict"]
    assert changes(failing, [check("inconclusive", reason="lost")]) == ["not checked again", "verdict!"]
    assert changes(failing, []) == ["not checked again", "verdict!"]
    assert changes(failing, failing) == ["unchanged"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (0.4, 0.41, []),
        (0.4, 0.5, ["accuracy"]),
        (0.6, 0.2, ["accuracy"]),
        (0.2, 0.6, ["accuracy!"]),
        (0.9, 1.1, ["accuracy!"]),
    ],
)
def test_drift_in_accuracy(check, old, new, expected):
    assert changes([check(bound_used=old)], [check(bound_used=new, implementation="renamed.py:f")]) == expected


def test_its_markdown_keeps_text_as_text(hostile_results):
    text = render_changes(compare(Results(checks=[]), hostile_results))
    assert "&lt;script&gt;" in text
    assert not {"<", "\x1b"} & set(text)


def test_a_narrower_domain_fixes_nothing(check, finding):
    failing = [check("fail", findings=[finding()])]
    assert changes(failing, [check(domain=["N=1..8"])]) == ["not checked again", "verdict"]


def test_a_new_check_that_cannot_be_set_up_is_a_regression(check):
    assert changes([], [check("not_run", is_setup_error=True)]) == ["verdict!"]
    assert changes([], [check("not_run")]) == ["verdict"]
