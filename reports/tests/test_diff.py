import pytest

from ascend_reports import Results
from ascend_reports._diff import compare, render_changes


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


SEEN = {
    "cases": 100,
    "launches": 100,
    "device": "simulated Ascend910B3",
    "reached": {"dtype": {"float32": 60, "float16": 40}, "mask": {"none": 70, "rows": 30}, "N": {}},
    "largest": {"N": 500},
    "declined": {"strides": 4},
}


@pytest.fixture
def fate(check, finding):
    """Gives the change for a rare fault that the new run does not have, given what else differs in that run."""

    def find(kind="race", settings=None, occurrences=1, **differences):
        case = {"axes": {"dtype": "float16", "mask": "rows", "N": 300}}
        fault = finding(kind, case=case, trigger=["dtype=float16", "mask=rows"], occurrences=occurrences)
        fault.replay = "ascend-conformance replay old/cases/a.json"
        old = Results(checks=[check("fail", findings=[fault], **SEEN)], settings={"seed": 0})
        new = Results(checks=[check(**SEEN | differences)], settings=settings or {"seed": 0})
        (change,) = [change for change in compare(old, new) if change.text.startswith(f"error {kind}")]
        return f"{change.heading}: {change.text}"

    return find


@pytest.mark.parametrize(
    "differences",
    [
        {},
        {"settings": {"seed": 1}, "occurrences": 10, "declined": {}},
        {"settings": {"replayed": "new/a.json"}, "cases": 1},
        {"kind": "wrong-value", "launches": 0, "not_checked": ["on-chip memory: it needs the `compiler` extra"]},
    ],
)
def test_a_fault_is_fixed_if_its_cases_were_judged_again(fate, differences):
    assert fate(**differences).startswith("fixed")


@pytest.mark.parametrize(
    ("differences", "reason"),
    [
        ({"declined": {"strides": 5}}, "5 cases are declined"),
        ({"declined": {"strides": 4, "halves": 1}}, "declined: halves"),
        ({"domain": ["N=1..8"]}, "the domain now has N=1..8"),
        ({"reached": {"dtype": {"float16": 40}, "N": {}}, "declined": {}}, "mask is no longer offered"),
        ({"reached": SEEN["reached"] | {"dtype": {"float32": 100, "float16": 0}}}, "dtype=float16"),
        ({"largest": {"N": 299}}, "as large as 300"),
        ({"device": "simulated Ascend950"}, "ran on simulated Ascend950"),
        ({"launches": 0}, "launched no kernel"),
        ({"cases_without_launch": 3}, "3 cases launched no kernel"),
        ({"cases_stopped": {"known.toml:1": 2}}, "known failures stopped 2"),
        ({"kind": "wrong-value", "cases_too_wide": 2}, "too wide"),
        ({"kind": "on-chip-overflow", "not_checked": ["on-chip memory: it needs the extra"]}, "on-chip memory"),
        ({"kind": "wrong-value", "not_checked": ["lse: it is not returned"]}, "lse"),
        ({"not_checked": ["most of the region of known.toml:1, where the child dies"]}, "known.toml"),
        ({"settings": {"seed": 1}, "declined": {}}, "too rare"),
        ({"cases": 10, "declined": {}}, "too rare"),
        ({"versions": {"hypothesis": "7"}, "declined": {}}, "too rare"),
        ({"settings": {"replayed": "b.json"}}, "another case"),
    ],
)
def test_otherwise_it_is_not_checked_again_and_the_reason_is_given(fate, differences, reason):
    assert fate(**differences).startswith("not checked again")
    assert reason in fate(**differences)


@pytest.mark.parametrize("known", [None, "a reason"])
def test_a_new_error_on_its_cases_may_hide_a_fault(fate, finding, known):
    assert "crash may hide it" in fate(findings=[finding("crash", trigger=["dtype=float16"], known=known)])
    assert fate(findings=[finding("crash", trigger=["N=0"], known=known)]).startswith("fixed")


def test_a_users_operator_is_not_compared_with_the_built_in_of_its_name(check, finding):
    failing = [check("fail", findings=[finding()], reached={"N": {}}, largest={"N": 1})]
    assert changes(failing, [check(operator="own.gather", reached={"N": {}})]) == ["fixed", "verdict"]
    assert "fixed" not in changes(failing, [check(operator="own.gather", reached={"M": {}})])
    assert "fixed" not in changes(failing, [check(reached={"M": {}})])
