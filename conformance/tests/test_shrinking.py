"""The engine's shrinker, with a plain condition on the axes in place of a kernel."""

from hypothesis import given, settings
from hypothesis import strategies as st

from ascend_conformance._generation.case_strategies import shrinkable_cases
from ascend_conformance._generation.shrinking import OutOfAttempts, shrink
from ascend_conformance._generation.space import Space
from ascend_conformance._operators import OPERATORS

DOMAINS = ["", "Skv>=Sq", "Hq=2*Hkv D=Dv+8", "Sq=16..:16 Skv=Sq dtype=bf16", "Sq*Skv=256"]
SPACES = {only: Space.of(OPERATORS["attention"], [only]) for only in DOMAINS}
LARGE = {"B": 3, "Hkv": 2, "Hq": 6, "Sq": 200, "Skv": 1000, "D": 24, "dtype": "bfloat16", "strides.k": "stepped"}


@settings(max_examples=25)
@given(st.data(), st.sampled_from(DOMAINS), st.randoms(use_true_random=True))
def test_it_tries_only_valid_cases_and_returns_one_that_failed(data, only, random):
    space = SPACES[only]
    start = data.draw(shrinkable_cases(space, 1 << 16))
    has_failed = {start: True}

    def fails_at_random(case):
        assert case in space
        assert case.axes in space.domain
        assert case not in has_failed
        has_failed[case] = random.random() < 0.3
        return has_failed[case]

    assert has_failed[shrink(space, start, fails_at_random)]


@settings(max_examples=25)
@given(st.integers(1, 1000))
def test_it_finds_a_threshold_and_drops_all_else(threshold):
    space = SPACES[""]
    smallest = shrink(space, space.closest_valid_case(LARGE, seed=7), lambda case: case.axes["Skv"] >= threshold)
    assert smallest == space.closest_valid_case({"Skv": threshold})


def test_it_keeps_the_choices_that_the_fault_needs():
    space = SPACES[""]
    smallest = shrink(space, space.closest_valid_case(LARGE), lambda case: case.axes["dtype"] != "float32")
    assert smallest == space.closest_valid_case({"dtype": "float16"})


def test_a_related_size_shrinks_only_as_far_as_the_relation_allows():
    space = SPACES["Skv>=Sq"]
    smallest = shrink(space, space.closest_valid_case(LARGE), lambda case: case.axes["Sq"] >= 70)
    assert (smallest.axes["Sq"], smallest.axes["Skv"]) == (70, 70)


def test_sizes_in_a_fixed_ratio_shrink_together():
    space = SPACES["Hq=2*Hkv D=Dv+8"]
    smallest = shrink(space, space.closest_valid_case(LARGE | {"Hkv": 8, "D": 100}), lambda case: case.axes["Hq"] > 5)
    assert [smallest.axes[name] for name in ("Hkv", "Hq", "D", "Dv")] == [3, 6, 9, 1]


def test_out_of_attempts_it_returns_the_last_case_that_failed():
    space = SPACES[""]
    failed = []

    def fails_twice(case):
        if len(failed) == 2:
            raise OutOfAttempts
        if case.axes["Skv"] >= 70:
            failed.append(case)
        return case.axes["Skv"] >= 70

    assert shrink(space, space.closest_valid_case(LARGE), fails_twice) == failed[1]
