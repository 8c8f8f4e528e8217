from xml.etree import ElementTree

from ascend_reports import Check, Results
from ascend_reports._junit import render_junit


def test_checks_that_differ_only_in_their_domain_have_names_of_their_own():
    checks = [
        Check(operator="gather", implementation="mine:gather", target="sim", verdict="pass", only=only)
        for only in ([], ["dtype=float16"], ["dtype=float16", "N=1..8"])
    ]
    cases = ElementTree.fromstring(render_junit(Results(checks=checks))).iter("testcase")
    assert [case.get("name") for case in cases] == [
        "mine:gather [sim]",
        "mine:gather dtype=float16 [sim]",
        "mine:gather dtype=float16 N=1..8 [sim]",
    ]
