"""The parts of the HTML report that are worked out from several checks or from a message."""

import re

from ascend_reports import Comparison, Results
from ascend_reports._html import render_html
from ascend_reports._results import PassingDomain
from ascend_reports._stored_text import PipeRace
from ascend_reports.internal import merge_by_identity, merge_results

SOURCE = {"a.py": {1: "if x < y:", 2: "    first()", 3: "    second()", 9: "last()"}}
RACE = (
    "on vector core 0: DataCopyPad on pipe MTE2 writes byte 0 of UB, which DataCopy on pipe MTE3 reads at k.cpp:3. "
    "Nothing orders them. Put SetFlag<HardEvent::MTE3_MTE2> after the access on MTE3, "
    "and the same WaitFlag before the one on MTE2."
)


def marked_lines(results):
    return re.findall(r"<mark> *(\d+) ✗", render_html(results))


def test_a_line_is_marked_only_if_it_ran_in_no_check(check):
    first = check(covered={"a.py": ["1"]}, lines_never_run=["a.py:2", "a.py:3", "a.py:9"])
    second = check(operator="rope", covered={"a.py": ["1", "2"]}, lines_never_run=["a.py:3", "a.py:9"])
    assert marked_lines(Results(checks=[first], sources=SOURCE)) == ["2", "3", "9"]
    assert marked_lines(Results(checks=[first, second], sources=SOURCE)) == ["3", "9"]
    assert "if x &lt; y:" in render_html(Results(checks=[first], sources=SOURCE))


def test_a_file_that_changed_between_merged_runs_is_not_shown(check):
    runs = [Results(checks=[check()], sources=sources) for sources in (SOURCE, {"a.py": {1: "other"}, "b.py": {}})]
    assert merge_results(runs).sources == {"b.py": {}}
    assert merge_results([runs[0], runs[0]]).sources == SOURCE


def test_a_race_of_pipes_is_drawn(check, finding):
    earlier, later, place, missing = PipeRace.parse(RACE)
    assert (earlier, later) == (("DataCopy", "MTE3", "reads"), ("DataCopyPad", "MTE2", "writes"))
    assert (place, missing) == ("byte 0 of UB", "SetFlag<HardEvent::MTE3_MTE2>")
    findings = [finding("pipe-race", line=9, message=RACE), finding("pipe-race", line=5, message="other words")]
    page = render_html(Results(checks=[check("fail", findings=findings)]))
    assert page.count('<svg class="pipes"') == 1


def test_axes_are_named_where_their_meaning_is_known(check, finding):
    wrong = Comparison(result="out", shape=[2, 4], axes=(0, 1), spans=[(0, 1), (3, 3)], axis_names=["Hq", ""])
    page = render_html(Results(checks=[check("fail", findings=[finding(comparisons=[wrong])])]))
    assert "Hq down and axis 1 across" in page
    assert "[Hq=0..1, 3]" in page


def test_a_host_operator_is_not_said_to_run_on_a_simulated_chip(check):
    on_host = check(cases=9, launches=0, device="a simulated chip", ran_on_host=True)
    page = render_html(Results(checks=[on_host]))
    assert "the host CPU" in page
    assert "simulated" not in page


def test_many_checks_are_grouped_with_failures_first(check):
    triton = {"family": "attention", "launches": 1, "covered": {"a.py": ["1"]}}
    checks = [check(operator=f"op{number}", **triton) for number in range(28)]
    checks.append(check("fail", family="mhc", launches=1, covered={"a.cpp": ["1"]}))

    def titles():
        return re.findall(r'<tr class="group"><th[^>]*>(.*?)</th>', render_html(Results(checks=checks)))

    assert titles() == []
    checks.append(check(launches=0))
    assert titles() == ["mhc: Ascend C", "attention: Triton", "other operators: host code"]


def test_a_passing_domain_does_not_outlast_a_part_that_failed_inside_it(check):
    exotic = check("fail", passing_domain=PassingDomain(["strides!=far"], 30))

    def merged_with(other):
        (merged,) = merge_by_identity([exotic, other]).values()
        return merged.passing_domain

    assert merged_with(check()) == exotic.passing_domain
    assert merged_with(exotic).cases == 60
    assert merged_with(check("fail")) is None
    assert merged_with(check("fail", passing_domain=PassingDomain(["N=1.."], 30))) is None
