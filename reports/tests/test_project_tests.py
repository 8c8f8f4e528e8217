"""The reports of a project's own tests, as `pytest --npu-sim` writes them."""

from xml.etree import ElementTree

import pytest

from ascend_reports import ProjectTest, Results, write_reports
from ascend_reports.internal import compare, merge_results


@pytest.fixture
def run(check):
    def make(outcomes, verdict="pass", **details):
        tests = [
            ProjectTest(
                id=f"t.py::{name}",
                outcome=outcome,
                launches=int(outcome in ("pass", "fail", "known")),
                reason=None if outcome in ("pass", "no_kernel") else "a reason",
            )
            for name, outcome in outcomes.items()
        ]
        return Results(checks=[check(verdict, tests=tests, **details)])

    return make


def junit_elements(results, folder):
    write_reports(results, folder)
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    return [case[0].tag for case in cases]


def test_only_a_test_with_kernels_passes_in_junit(run, tmp_path):
    outcomes = ["pass", "no_kernel", "known", "skipped", "inconclusive", "fail"]
    results = run({outcome: outcome for outcome in outcomes}, "fail")
    assert junit_elements(results, tmp_path) == ["system-out", "skipped", "skipped", "skipped", "error", "failure"]
    for page in ("index.html", "summary.md"):
        assert "1 passed with no kernel launched" in (tmp_path / page).read_text()


def test_junit_shows_a_verdict_that_no_test_has(run, tmp_path):
    results = run({"a": "no_kernel"}, "inconclusive", reason="a launch was required")
    assert junit_elements(results, tmp_path) == ["skipped", "error"]


@pytest.mark.parametrize(
    ("outcomes", "heading"),
    [
        ({"a": "pass", "b": "inconclusive"}, "fixed"),
        ({"a": "no_kernel"}, "not checked again"),
        ({"a": "skipped"}, "not checked again"),
        ({"a": "inconclusive"}, "not checked again"),
        ({"b": "pass"}, "not checked again"),
    ],
)
def test_a_finding_is_fixed_only_if_its_tests_pass_with_kernels(run, finding, outcomes, heading):
    old = run({"a": "fail"}, "fail", findings=[finding("race", tests=["t.py::a"])])
    assert [change.heading for change in compare(old, run(outcomes)) if change.heading != "verdict"] == [heading]


@pytest.mark.parametrize(("outcome", "is_worse"), [("pass", False), ("no_kernel", True), ("skipped", True)])
def test_a_test_that_stops_launching_is_a_regression(run, outcome, is_worse):
    changes = compare(run({"a": "pass", "b": "pass"}), run({"a": outcome, "b": "pass"}))
    assert any(change.is_regression for change in changes) == is_worse


def test_parts_of_a_project_join_their_coverage(run):
    first = run({"a": "pass"}, covered={"k.py": ["1"]}, lines_never_run=["k.py:2", "k.py:3"])
    second = run({"b": "fail"}, "fail", covered={"k.py": ["2"]}, lines_never_run=["k.py:1", "k.py:3"])
    (whole,) = merge_results([first, second]).checks
    assert (whole.verdict, len(whole.tests), whole.lines_never_run) == ("fail", 2, ["k.py:3"])


def test_a_tests_text_stays_text(check, finding, hostile, tmp_path):
    tests = [ProjectTest(id=hostile, outcome="inconclusive", reason=hostile)]
    details = {"covered": {hostile: [hostile]}, "lines_never_run": [hostile], "findings": [finding(tests=[hostile])]}
    results = Results(checks=[check("inconclusive", tests=tests, **details)])
    assert junit_elements(results, tmp_path) == ["error"]
    for page in ("index.html", "summary.md"):
        text = (tmp_path / page).read_text(encoding="utf-8")
        assert "&lt;script&gt;" in text
        assert "<script" not in text
