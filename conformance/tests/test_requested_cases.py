"""What a declaration asks for is run as written, refused, or listed as not checked."""

import pytest
import tomllib

from ascend_conformance import Operator
from ascend_conformance._declaration.building import make_runnable
from ascend_conformance._generation.space import Space
from ascend_conformance._model.clauses import split_clauses
from ascend_conformance._operators import OPERATORS

FILE = "requested.py:"


def edges_of(shape, **declared):
    operator = make_runnable(Operator(lambda x: x, {"x": shape}, **declared))
    return [case.axes for case in Space.of(operator).edge_cases()]


@pytest.mark.parametrize(
    ("operator", "faulty", "twin", "kind"),
    [
        ("negate", "wrong_for_one_model", "minus", "wrong-value"),
        ("from_zero", "wrong_when_empty", "minus", "wrong-shape"),
        ("rescale", "rescale_in_half", "rescale", "wrong-value"),
        ("magnitude", "magnitude_in_int8", "magnitude", "wrong-value"),
    ],
)
def test_the_fixed_cases_find_the_fault(check, operator, faulty, twin, kind):
    failed = check(FILE + operator, FILE + faulty, cases=1, exit_first=True)
    assert (failed.verdict, failed.findings[0].kind) == ("fail", kind)
    passed = check(FILE + operator, FILE + twin, cases=1)
    assert (passed.verdict, passed.not_checked) == ("pass", [])


@pytest.mark.parametrize(
    ("constraint", "edge"),
    [
        ("K<=E", {"E": 2, "T": 77}),
        ("E<=K", {"E": 200}),
        ("K%E=0", {"E": 7}),
        ("K=E", {"E": 3}),
        ("T*K=E", {"E": 35, "K": 7}),
        ("K<=E", {"T": 3_000_000, "E": 4}),
        ("K<=E", {"T": 3, "strides.out": "stepped"}),
    ],
)
def test_only_the_axes_that_an_edge_case_leaves_out_are_moved(constraint, edge):
    assert edge.items() <= edges_of("T K E", constraints=[constraint], edge_cases=[edge])[-1].items()


@pytest.mark.parametrize("operator", ["outside_its_sizes", "against_a_constraint"])
def test_an_edge_case_that_its_operator_rules_out_is_refused(check, operator):
    result = check(FILE + operator, FILE + "minus", cases=1)
    assert result.is_setup_error
    assert "does not fit the sizes and constraints" in result.reason


@pytest.mark.parametrize(
    ("operator", "only", "line"),
    [
        ("negate", "D=64", "the edge case T=53 H=7 D=128: it lies outside the domain"),
        ("too_costly", "D=1..9", "the edge case T=300 D=9: it has more than"),
        ("small", "T=0..8", "T=0: the domain names it"),
    ],
)
def test_what_cannot_run_is_listed(check, operator, only, line):
    result = check(FILE + operator, FILE + "minus", [only], cases=1)
    assert result.verdict == "pass"
    assert [reason[: len(line)] for reason in result.not_checked] == [line]


def test_the_edge_cases_of_built_in_operators_may_move():
    assert not any(operator.given_edges for operator in OPERATORS.values())


@pytest.mark.parametrize(
    ("sizes", "least"),
    [("T>=0", 0), ("0 <= T", 0), ("T>-1", 0), ("T=..64", 0), ("t==0,4", 0), ("T<=64", 1), ("T>0", 1), ("", 1)],
)
def test_a_size_is_zero_only_if_its_lower_limit_says_so(sizes, least):
    assert min(axes["T"] for axes in edges_of("T D", sizes=sizes)) == least
    assert min(axes["T"] for axes in edges_of("T D", constraints=[sizes])) == least


@pytest.mark.parametrize("second", ["2*K<=E", "2 * K <= E", "2 <= K", "2<K", "(K+1)*2<=E", "-1<K"])
def test_a_clause_is_not_the_end_of_an_open_range(second):
    clauses = ["T=1..", second.replace(" ", "")]
    assert split_clauses([f"T=1.. {second}"]) == clauses
    operator = make_runnable(Operator(lambda x: x, {"x": "T K E"}, sizes="T=1..", constraints=[second]))
    assert Space.of(operator).domain.clauses == clauses


@pytest.mark.parametrize(
    ("faulty", "exit_first", "where"),
    [("wrong_for_one_row", False, "T=..1"), ("wrong_for_one_row", True, "T=..1"), ("wrong_for_odd_rows", False, "")],
)
def test_a_printed_entry_ends_where_the_bug_does(check, faulty, exit_first, where):
    [finding] = check(FILE + "small", FILE + faulty, exit_first=exit_first).findings
    assert tomllib.loads(finding.known_entry)["known"][0]["where"] == where
