"""The syntax of `--only`, and the cases that it leaves."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ascend_conformance._errors import UsageError
from ascend_conformance._generation.sampling import generate
from ascend_conformance._generation.space import Space
from ascend_conformance._model.layouts import FAR
from ascend_conformance._operators import OPERATORS

CLAUSES = {
    "Hq=2*Hkv": lambda axes: axes["Hq"] == 2 * axes["Hkv"],
    "Hq / Hkv = 2..16": lambda axes: axes["Hq"] // axes["Hkv"] in range(2, 17),
    "hq/hkv=1,4,8": lambda axes: axes["Hq"] // axes["Hkv"] in (1, 4, 8),
    "Skv>=Sq": lambda axes: axes["Skv"] >= axes["Sq"],
    "Skv < Sq": lambda axes: axes["Skv"] < axes["Sq"],
    "Sq!=Skv": lambda axes: axes["Skv"] != axes["Sq"],
    "Skv%Sq=0": lambda axes: axes["Skv"] % axes["Sq"] == 0,
    "B*Hq<=12": lambda axes: axes["B"] * axes["Hq"] <= 12,
    "D=Dv+64": lambda axes: axes["D"] == axes["Dv"] + 64,
    "Sq!=0 B>1 D<=64": lambda axes: axes["Sq"] and axes["B"] > 1 and axes["D"] <= 64,
    "dtype!=fp32": lambda axes: axes["dtype"] != "float32",
    "strides!=far": lambda axes: not set(axes.values()) & set(FAR),
}


def attention(*only):
    return Space.of(OPERATORS["attention"], only)


@pytest.mark.parametrize("clause", CLAUSES)
def test_every_case_meets_the_clause_and_few_are_lost(clause):
    space = attention(clause)
    edges = space.edge_cases()
    for case in edges + list(itertools.islice(generate(space, 0, 1 << 16), 60)):
        assert CLAUSES[clause](case.axes), case
        assert case.axes in space.domain
        assert case in space
    assert len(edges) > 0.7 * len(attention().edge_cases())


@pytest.mark.parametrize("clauses", list(itertools.permutations(["strides=contiguous", "strides.k=padded,stepped"])))
def test_a_clause_for_one_tensor_overrides_a_general_one(clauses):
    space = attention(*clauses)
    assert space.domain.choices(space.operator.axis("strides.k")) == ["stepped", "padded"]
    assert space.domain.choices(space.operator.axis("strides.q")) == ["contiguous"]


def test_a_size_makes_room_for_a_wanted_one():
    space = attention("Skv<=Sq")
    assert space.nearest(space.with_room({"Sq": 2, "Skv": 300})).axes["Skv"] == 300


@pytest.mark.parametrize(
    ("only", "message"),
    [
        ("Hq=2*Hvk", "did you mean Hkv"),
        ("dtype>=float16", "is no size"),
        ("Hq>=dtype", "is no size"),
        ("Hq=Hkv**2", "expression of sizes"),
        ("Hq=__import__('os')", "expression of sizes"),
        ("Hq<1", "leaves no value"),
        ("dtype!=fp16,bf16,fp32", "leaves no value"),
    ],
)
def test_a_bad_clause_is_explained(only, message):
    with pytest.raises(UsageError, match=message):
        attention(only)


@given(
    st.sampled_from(list(CLAUSES)),
    st.dictionaries(st.sampled_from(["B", "Hq", "Hkv", "Sq", "Skv", "D", "Dv"]), st.integers(0, 5000)),
)
def test_the_nearest_case_is_in_the_domain_and_is_its_own_nearest(clause, wanted):
    space = attention(clause)
    case = space.nearest(wanted)
    if case is not None:
        assert CLAUSES[clause](case.axes)
        assert space.nearest(case.axes, budget=1 << 24) == case
