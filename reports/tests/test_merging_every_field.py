"""Merging loses no field of a check, and does not depend on how the parts are grouped."""

import functools

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ascend_reports import Check, DtypeCounts, Finding, KnownEntry, Precision, ProjectTest, Score
from ascend_reports._merge import merge_checks
from ascend_reports._phrases import ALL_DECLINED
from ascend_reports._results import PassingDomain

IDENTITY = {"operator": "gather", "implementation": "a.py:f", "target": "sim", "only": ["R=1.."]}


def found(kind, occurrences=1):
    return Finding(kind=kind, severity="error", message="m", occurrences=occurrences)


def precision(mare, mere, rmse, small_values, grade):
    ratios = {"mare": mare, "mere": mere, "rmse": rmse, "small_values": small_values}
    return Precision(result="out", dtype="float16", grade=grade, **ratios)


def dtype_counts(cases, failing, excused, bound_used):
    return {"float16": DtypeCounts(cases=cases, failing=failing, excused=excused, bound_used=bound_used)}


def known(cases, failing):
    return [KnownEntry(place="known.toml:1", reason="r", cases=cases, failing=failing)]


# For each field: its value in the first part, in the second part, and in the whole.
FIELDS = {
    "verdict": ("pass", "fail", "fail"),
    "reason": (None, "stopped", "stopped"),
    "was_all_declined": (None, False, False),
    "is_setup_error": (False, True, True),
    "findings": ([found("race")], [found("race", 2), found("hang")], [found("race", 3), found("hang")]),
    "device": ("A", "B; A", "A; B"),
    "versions": ({"torch": "1"}, {"numpy": "2"}, {"torch": "1", "numpy": "2"}),
    "domain": (["a"], ["b", "a"], ["a", "b"]),
    "notes": (["c"], ["d", "c"], ["c", "d"]),
    "not_checked": (["e"], ["f", "e"], ["e", "f"]),
    "seconds": (0.5, 2.0, 2.5),
    "cases": (1, 10, 11),
    "trivial_cases": (2, 20, 22),
    "kept_cases": (3, 30, 33),
    "cases_without_launch": (4, 40, 44),
    "cases_too_wide": (5, 50, 55),
    "elements": (6, 60, 66),
    "unjudged_elements": (7, 70, 77),
    "launches": (8, 80, 88),
    "cases_stopped": ({"a": 1}, {"a": 2, "b": 1}, {"a": 3, "b": 1}),
    "declined": ({"c": 1}, {"c": 2, "d": 1}, {"c": 3, "d": 1}),
    "laws": ({"e": 1}, {"e": 2, "f": 1}, {"e": 3, "f": 1}),
    "bound_used": (0.2, 0.7, 0.7),
    "bound_shares": ([1], [2, 5], [3, 5]),
    "precision": ([precision(1, 6, 3, 8, "L2")], [precision(5, 2, 7, 4, "L0")], [precision(5, 6, 7, 8, "L0")]),
    "scores": ([Score("s", 1, 2, 1)], [Score("s", 5, 6, 3)], [Score("s", 4, 5, 4)]),
    "known": (known(5, 1), known(7, 2), known(12, 3)),
    "dtypes": (dtype_counts(1, 2, 3, 0.1), dtype_counts(10, 20, 30, 0.4), dtype_counts(11, 22, 33, 0.4)),
    "reached": ({"N": {"0": 1}}, {"N": {"0": 2, "1": 1}}, {"N": {"0": 3, "1": 1}}),
    "largest": ({"N": 9, "M": 1}, {"N": 2, "M": 4}, {"N": 9, "M": 4}),
    "covered": ({"a.py": ["1"]}, {"a.py": ["2", "5 (true)"]}, {"a.py": ["1", "2", "5 (true)"]}),
    "lines_never_run": (["a.py:2", "a.py:3"], ["a.py:1", "a.py:4"], ["a.py:3", "a.py:4"]),
    "branches_never_taken": (["a.py:5 (true)"], ["a.py:5 (false)"], ["a.py:5 (false)"]),
    "specialisations": ({"x": False, "y": True}, {"x": True, "y": False}, {"x": True, "y": True}),
    "on_chip_bytes": ({"k": 9, "l": 1}, {"k": 2, "l": 4}, {"k": 9, "l": 4}),
    "family": (None, "movement", "movement"),
    "ran_on_host": (False, True, True),
    "passing_domain": (None, PassingDomain(["strides!=far"], 30), PassingDomain(["strides!=far"], 30)),
    "on_chip_limit": (None, 1024, 1024),
    "tests": (
        [ProjectTest(id="a", outcome="pass")],
        [ProjectTest(id="a", outcome="fail"), ProjectTest(id="b", outcome="pass")],
        [ProjectTest(id="a", outcome="fail"), ProjectTest(id="b", outcome="pass")],
    ),
}


def test_every_field_has_a_row_above():
    assert {*FIELDS, *IDENTITY} == set(Check.__struct_fields__)


@pytest.mark.parametrize("name", FIELDS)
def test_each_field_takes_both_parts_into_account(name):
    first, second, whole = (Check(**IDENTITY, **{field: row[n] for field, row in FIELDS.items()}) for n in range(3))
    merged = merge_checks(first, second)
    assert getattr(merged, name) == getattr(whole, name)
    assert merged.identity == whole.identity
    # Otherwise a merge that kept the first part's value, or the default, would pass.
    assert getattr(whole, name) != getattr(first, name)
    assert getattr(whole, name) != getattr(Check(**IDENTITY, verdict="pass"), name)


@st.composite
def parts(draw):
    """Draws a check whose fields come from either part above, or are left at their defaults."""
    fields = {}
    for name, (first, second, _whole) in FIELDS.items():
        if draw(st.booleans()):
            fields[name] = draw(st.sampled_from([first, second]))
    fields["verdict"] = draw(st.sampled_from(["pass", "known", "not_run", "not_run", "inconclusive", "fail"]))
    fields["reason"] = draw(st.sampled_from(["no device", ALL_DECLINED])) if fields.get("declined") else "no device"
    fields["was_all_declined"] = draw(st.sampled_from([None, fields["reason"] == ALL_DECLINED]))
    if fields["verdict"] != "fail":
        fields["passing_domain"] = None
    return Check(**IDENTITY, **fields)


def comparable(check):
    """Leaves out the reason, which is that of any one of the worst parts, and rounds the means."""
    scores = [(score.name, round(score.mean, 9), round(score.identity, 9), score.cases) for score in check.scores]
    return msgspec.to_builtins(check) | {"reason": None, "scores": scores}


@settings(max_examples=150, deadline=None, database=None)
@given(parts(), parts(), parts())
def test_merging_is_associative(first, second, third):
    from_the_left = merge_checks(merge_checks(first, second), third)
    from_the_right = merge_checks(first, merge_checks(second, third))
    assert comparable(from_the_left) == comparable(from_the_right)


@pytest.mark.parametrize(
    "said",
    [{"reason": "in other words", "was_all_declined": True}, {"reason": "every case was declined with an error"}],
    ids=["by a field", "as older results do"],
)
def test_declined_cases_do_not_hide_a_part_that_could_not_run(said):
    declined = Check(**IDENTITY, verdict="not_run", declined={"no": 9}, **said)
    lost = Check(**IDENTITY, verdict="not_run", reason="no device")
    passed = Check(**IDENTITY, verdict="pass", cases=9)
    assert functools.reduce(merge_checks, [declined, passed]).verdict == "pass"
    assert functools.reduce(merge_checks, [declined, declined, passed]).verdict == "pass"
    assert functools.reduce(merge_checks, [declined, lost, passed]).verdict == "inconclusive"
