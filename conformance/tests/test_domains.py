"""The syntax of `--only`, and the cases that it leaves."""

import itertools
from fractions import Fraction

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from ascend_conformance import Input, Operator
from ascend_conformance._declaration.building import make_runnable
from ascend_conformance._errors import UsageError
from ascend_conformance._generation.case_strategies import shrinkable_cases
from ascend_conformance._generation.sampling import generate
from ascend_conformance._generation.space import Space
from ascend_conformance._model.expressions import IN_RELATIONS, Expression, evaluate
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
    "( Sq + 1 ) * 2 = Skv": lambda axes: axes["Skv"] == 2 * axes["Sq"] + 2,
    "Skv >= Sq -1": lambda axes: axes["Skv"] >= axes["Sq"] - 1,
    "Sq=16.. 2*Hkv=Hq": lambda axes: axes["Sq"] >= 16 and axes["Hq"] == 2 * axes["Hkv"],
    # In these, an earlier size has to give way to a later one.
    "Hq/Hkv=8 Hq=32": lambda axes: (axes["Hq"], axes["Hkv"]) == (32, 4),
    "Sq*Skv=4096": lambda axes: axes["Sq"] * axes["Skv"] == 4096,
    "D=2*Dv; Skv<Sq; Sq<B": lambda axes: axes["D"] == 2 * axes["Dv"] and axes["Skv"] < axes["Sq"] < axes["B"],
    "dtype!=fp32": lambda axes: axes["dtype"] != "float32",
    "strides!=far": lambda axes: not set(axes.values()) & set(FAR),
}


def attention(*only):
    return Space.of(OPERATORS["attention"], only)


@pytest.mark.parametrize("clause", CLAUSES)
@pytest.mark.slow
def test_every_case_meets_the_clause_and_few_are_lost(clause):
    space = attention(clause)
    edges = space.edge_cases()

    @settings(max_examples=15)
    @given(shrinkable_cases(space, 1 << 16))
    def meets_the_clause(case):
        assert CLAUSES[clause](case.axes), case
        assert case.axes in space.domain
        assert case in space

    for edge in edges:
        meets_the_clause = example(edge)(meets_the_clause)
    meets_the_clause()
    assert len(edges) > 0.7 * len(attention().edge_cases())


@pytest.mark.parametrize("clauses", list(itertools.permutations(["strides=contiguous", "strides.k=padded,stepped"])))
def test_a_clause_for_one_tensor_overrides_a_general_one(clauses):
    space = attention(*clauses)
    assert space.domain.choices(space.operator.axis("strides.k")) == ["stepped", "padded"]
    assert space.domain.choices(space.operator.axis("strides.q")) == ["contiguous"]


@pytest.mark.parametrize(
    ("only", "layouts"),
    [
        ("strides=contiguous strides.k=contiguous,far", ["contiguous", "far"]),
        ("strides.k=contiguous,far strides=contiguous", ["contiguous"]),
        ("strides.k=contiguous,far strides!=far", ["contiguous"]),
    ],
)
def test_a_later_clause_for_all_tensors_narrows_that_of_one(only, layouts):
    space = attention(only)
    assert space.domain.choices(space.operator.axis("strides.k")) == layouts


def test_a_clause_for_all_tensors_passes_over_an_unsupported_option():
    space = Space.of(OPERATORS["gather"], ["strides=transposed"], ["out"])
    assert space.closest_valid_case({}).axes["strides.table"] == "transposed"
    with pytest.raises(UsageError, match="leaves no value"):
        Space.of(OPERATORS["gather"], ["strides.out=transposed"], ["out"])


@pytest.mark.parametrize("only", ["Sq>Skv Skv>Sq", "Sq=Skv Skv>Sq", "Hq<Hkv", "Sq/0=1"])
def test_a_contradiction_leaves_no_case(only):
    assert attention(only).closest_valid_case({"Sq": 9, "Skv": 4}) is None


def test_an_operators_constraints_hold_together_with_a_domain():
    declared = Operator(
        lambda x, shifts: x,
        {"x": "T slots", "shifts": Input("T", "int32", low=-3, high="slots", unique=True)},
        constraints=["slots % 4 == 0", "T + 2 >= slots"],
    )
    space = Space.of(make_runnable(declared), ["T!=slots slots=8..64"])
    cases = space.edge_cases() + list(itertools.islice(generate(space, 0, 1 << 16), 60))
    assert {case.axes["T"] - case.axes["slots"] for case in cases} == {-2, -1, 1, 2, 3}
    assert {case.axes["slots"] for case in cases} <= set(range(8, 65, 4))


@given(st.integers(0, 40), st.integers(0, 40), st.integers(1, 7), st.integers(0, 60), st.integers(0, 90))
def test_the_nearest_size_is_the_one_that_a_full_search_finds(low, length, step, left_out, wanted):
    allowed = {*range(low, low + length + 1, step), 70} - {left_out}
    space = attention(f"Sq={low}..{low + length}:{step},70 Sq!={left_out}")
    best = min(allowed, key=lambda size: (size == 0 and wanted != 0, abs(size - wanted), -size))
    assert space.domain.nearest_size(space.operator.axis("Sq"), wanted) == best


@given(st.integers(0, 50), st.integers(1, 50))
def test_shapes_and_relations_compute_as_python_does(a, b):
    sizes = {"a": a, "b": b}
    assert evaluate("(a+3)//b*2-a", sizes) == (a + 3) // b * 2 - a
    assert Expression("-a%b+a/b", IN_RELATIONS).value(sizes) == -a % b + Fraction(a, b)


def test_a_size_makes_room_for_a_wanted_one():
    space = attention("Skv<=Sq")
    assert space.closest_valid_case(space.with_room({"Sq": 2, "Skv": 300})).axes["Skv"] == 300


@pytest.mark.parametrize(
    ("only", "message"),
    [
        ("Hq=2*Hvk", "did you mean Hkv"),
        ("dtype>=float16", "is no size"),
        ("Hq>=dtype", "is no size"),
        ("Hq=Hkv**2", "expression of sizes"),
        ("Hq=__import__('os')", "expression of sizes"),
        ("1=2", "names no size"),
        ("1<Sq<5", "expression of sizes"),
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
    case = space.closest_valid_case(wanted)
    assume(case is not None)
    assert CLAUSES[clause](case.axes)
    assert space.closest_valid_case(case.axes, budget=1 << 24) == case
