"""Grouping and suggestions, on made-up implementations that are only a rule about a case's axes."""

import functools
import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ascend_conformance._engine.grouping import group_failures, unshrunk_group
from ascend_conformance._engine.known_entries import entry_for
from ascend_conformance._engine.suggestion import suggest_domain
from ascend_conformance._generation.space import Space
from ascend_conformance._model.observation import Observation, missing_refusal
from ascend_conformance._model.plan import Job
from ascend_conformance._operators import OPERATORS
from ascend_reports.internal import KINDS

SPACE = Space.of(OPERATORS["softmax_lse"])
WRONG = Observation(kind="wrong-value", message="wrong")
STRAY = Observation(kind="out-of-bounds", message="stray", location="kernel.py:7")
ROUGH = Observation(kind="reduced-precision", message="rough")


@functools.cache
def cases():
    names = ("dtype", "N", "strides.x")
    values = itertools.product(["float32", "float16", "bfloat16"], [3, 40, 300], ["contiguous", "stepped"])
    return [SPACE.closest_valid_case({"M": 5, **dict(zip(names, each))}) for each in values]


def groups_of(rule, calls=None):
    """Groups the failures of a rule, which takes a case's axes and gives its observations."""
    observed = {}
    for case in cases():
        for observation in rule(case.axes):
            observed.setdefault(observation.signature, {})[case] = observation

    def run(case):
        if calls is not None:
            calls.append(case)
        return rule(case.axes)

    return group_failures(SPACE, observed, run)


def when(condition, *observations):
    return list(observations) if condition else []


@settings(max_examples=15, deadline=None, database=None)
@given(st.integers(1, 300), st.sampled_from(["float16", "bfloat16"]))
def test_one_bug_is_one_group_with_its_smallest_case_and_its_trigger(threshold, dtype):
    def rule(axes):
        return when(axes["N"] >= threshold and axes["dtype"] == dtype, WRONG)

    calls = []
    (group,) = groups_of(rule, calls)
    assert group.case.axes["N"] == threshold
    assert group.trigger == {"dtype": dtype}
    assert group.cases == {case for case in cases() if rule(case.axes)}
    assert len(calls) == len(set(calls)), "a case was run twice"


def test_two_bugs_with_one_signature_are_told_apart_by_their_triggers():
    groups = groups_of(lambda axes: when(axes["dtype"] == "float16" or axes["strides.x"] == "stepped", WRONG))
    assert sorted(list(group.trigger) for group in groups) == [["dtype"], ["strides.x"]]


def test_a_bug_of_sizes_does_not_hide_a_bug_of_strides():
    groups = groups_of(lambda axes: when(axes["N"] > 2 if axes["strides.x"] == "stepped" else axes["N"] > 30, WRONG))
    assert sorted(list(group.trigger) for group in groups) == [[], ["strides.x"]]


def test_a_line_identifies_its_bug_whatever_triggers_it():
    (group,) = groups_of(lambda axes: when(axes["dtype"] == "float16" or axes["strides.x"] == "stepped", STRAY))
    assert group.observation == STRAY


def test_a_wrong_value_is_listed_under_the_stray_access_that_causes_it():
    (group,) = groups_of(lambda axes: when(axes["N"] > 32, WRONG, STRAY))
    assert group.observation == STRAY
    assert group.also == [WRONG]


def test_but_not_under_one_that_other_inputs_lead_to():
    groups = groups_of(lambda axes: when(axes["dtype"] == "float16", WRONG) + when(axes["N"] > 32, STRAY))
    assert [group.observation for group in groups] == [STRAY, WRONG]


def test_terms_of_one_address_that_wrap_are_one_bug_with_an_entry_for_each_line(tmp_path):
    source = tmp_path / "kernel.py"
    source.write_text("a = row * stride\nb = a + column\nc = page * size\n")

    def wrap(line, access):
        return Observation(kind="offset-overflow", message="", location=f"{source}:{line}", other_location=access)

    wraps = [wrap(1, "kernel.py:8"), wrap(2, "kernel.py:8"), wrap(3, "kernel.py:9")]
    first, second = groups_of(lambda axes: wraps)
    assert [first.observation, *first.also, second.observation] == wraps
    entries = entry_for(Job("softmax_lse", "kernel.py:f"), SPACE, first, [])
    assert re.findall('line = "(.*)"', entries) == ["a = row * stride", "b = a + column"]


def test_a_symptom_that_needs_more_than_an_ignored_stride_is_listed_under_it():
    def rule(axes):
        is_stepped = axes["strides.x"] == "stepped"
        return when(is_stepped, STRAY) + when(is_stepped and axes["dtype"] == "float16", WRONG)

    (group,) = groups_of(rule)
    assert (group.observation, group.also) == (STRAY, [WRONG])


def test_lost_precision_is_listed_under_the_error_whose_trigger_it_needs():
    (group,) = groups_of(lambda axes: when(axes["dtype"] == "float16", WRONG if axes["N"] > 32 else ROUGH))
    assert group.observation == WRONG
    assert group.also == [ROUGH]


def test_an_error_that_shrinking_comes_upon_is_kept():
    groups = groups_of(lambda axes: [ROUGH if axes["N"] > 2 else WRONG])
    assert [group.observation for group in groups] == [WRONG, ROUGH]


def test_a_hang_is_met_again_only_a_few_times():
    calls = []
    groups_of(lambda axes: when(axes["N"] > 40, Observation(kind="hang", message="", location="a.py:1")), calls)
    assert 0 < sum(case.axes["N"] > 40 for case in calls) <= KINDS["hang"].shrink_attempts + 1


def test_a_missing_refusal_is_not_shrunk():
    calls = []
    (group,) = groups_of(lambda axes: [missing_refusal("x")], calls)
    assert not group.is_shrunk
    assert calls == []


@pytest.mark.parametrize(
    ("takes", "clause"),
    [
        (lambda axes: axes["dtype"] != "bfloat16", "dtype=float32,float16"),
        (lambda axes: axes["N"] % 16 == 0, "N=16..:16"),
        (lambda axes: axes["N"].bit_count() == 1, "N=1,2,4,8,16,32,64"),
        (lambda axes: axes["N"] >= 7, "N=7.."),
        (lambda axes: axes["N"] < 48, "N=1..47"),
        (lambda axes: axes["N"] == axes["M"], "N=M"),
        (lambda axes: axes["strides.x"] == "contiguous", "strides=last_contiguous"),
    ],
)
def test_the_suggested_domain_is_the_one_that_the_implementation_takes(takes, clause):
    sizes = [1, 2, 3, 7, 16, 17, 32, 48, 64, 80]
    tried = [SPACE.changed(case, {"N": size, "M": rows}) for case in cases() for size in sizes for rows in (2, size)]
    refused = unshrunk_group(SPACE, {case: WRONG for case in tried if not takes(case.axes)})
    advice = suggest_domain(SPACE, refused, [case for case in tried if takes(case.axes)])
    assert f"--only {clause}, or" in advice


def test_no_domain_is_suggested_if_none_leaves_the_refused_case_out():
    refused = unshrunk_group(SPACE, {cases()[0]: WRONG})
    assert "see `ascend-conformance list softmax_lse`" in suggest_domain(SPACE, refused, cases())
