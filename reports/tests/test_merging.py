import pytest

from ascend_reports import DtypeCounts, Results
from ascend_reports._merge import merge_checks
from ascend_reports._shards import merge_results


@pytest.mark.parametrize(
    ("first", "second", "whole"),
    [
        ("pass", "pass", "pass"),
        ("pass", "known", "known"),
        ("pass", "inconclusive", "inconclusive"),
        ("pass", "not_run", "inconclusive"),
        ("not_run", "not_run", "not_run"),
        ("inconclusive", "fail", "fail"),
    ],
)
def test_the_worst_part_decides(check, first, second, whole):
    assert {merge_checks(check(a), check(b)).verdict for a, b in ((first, second), (second, first))} == {whole}


def test_counts_add_up_and_a_line_that_one_part_ran_has_run(check):
    parts = [
        check(cases=n, dtypes={"float16": DtypeCounts(cases=n, bound_used=n / 10)}, bound_shares=[n], **coverage)
        for n, coverage in (
            (2, {"lines_never_run": ["a.py:1", "a.py:2", "b.py:1"]}),
            (3, {"lines_never_run": ["a.py:2"], "covered": {"a.py": ["1"]}}),
        )
    ]
    whole = merge_checks(*parts)
    assert (whole.cases, whole.bound_shares, whole.dtypes) == (
        5,
        [5],
        {"float16": DtypeCounts(cases=5, bound_used=0.3)},
    )
    assert whole.lines_never_run == ["a.py:2", "b.py:1"]


def test_one_fault_is_listed_once_with_its_smallest_case(check, finding):
    strided = ["strides.x=transposed"]
    first = [finding(trigger=[*strided, "dtype=float16"], message="large"), finding("race", line=3)]
    second = [finding(trigger=["N=0"]), finding(trigger=strided, message="small"), finding("race", line=4)]
    merged = merge_checks(check("fail", findings=first), check("fail", findings=second)).findings
    assert [(each.message, each.occurrences) for each in merged] == [("small", 2), *[("a message", 1)] * 3]


def test_shards_become_one_run_and_a_missing_one_is_noticed(check):
    shards = [Results(checks=[check(cases=10)], settings={"shard": f"{n}/3", "seed": 1}) for n in (1, 2, 3)]
    whole = merge_results(shards)
    assert (whole.verdict, [each.cases for each in whole.checks], whole.settings) == ("pass", [30], {"seed": 1})
    partial = merge_results(shards[::2])
    assert (partial.verdict, partial.incomplete) == ("inconclusive", "shard 2/3 is missing")
    assert len(merge_results([whole, Results(checks=[check(target="npu")])]).checks) == 2


def test_one_shard_alone_is_no_pass(check):
    alone = merge_results([Results(checks=[check()], settings={"shard": "1/2"}, required=["gather"])])
    assert (alone.verdict, alone.required) == ("inconclusive", ["gather"])
