import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from ascend_reports import Check, Finding, Results, ResultsError, read_results, write_reports
from ascend_reports._results import Excerpt

HOSTILE = "<script>alert('&\"')</script>]]>\x1b\x00é"


def check(verdict, **details):
    return Check(**{"operator": "gather", "implementation": "a.py:f", "target": "sim", "verdict": verdict} | details)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text(tmp_path):
    excerpts = [Excerpt(HOSTILE, 1, 1, [HOSTILE])]
    finding = Finding(
        kind=HOSTILE, severity="error", message=HOSTILE, location=HOSTILE, replay=HOSTILE, excerpts=excerpts
    )
    results = Results(checks=[check("fail", implementation=HOSTILE, findings=[finding], notes=[HOSTILE])])
    page, shown = Page(write_reports(results, tmp_path / "a folder")), HOSTILE.replace("\x1b\x00", r"\x1b\x00")
    assert "script" not in page.tags
    assert shown in page.text
    assert all(link.startswith("#") for link in page.links)
    assert ElementTree.parse(tmp_path / "a folder/junit.xml").find(".//failure").get("message") == shown
    assert read_results(tmp_path / "a folder/results.json") == results


@pytest.mark.parametrize(
    ("verdict", "element"), [("pass", None), ("fail", "failure"), ("inconclusive", "error"), ("not_run", "skipped")]
)
def test_only_a_pass_looks_like_one(tmp_path, verdict, element):
    results = Results(checks=[check(verdict)])
    assert f"ascend-conformance: {verdict.replace('_', ' ')}" in Page(write_reports(results, tmp_path)).text
    children = {child.tag for child in ElementTree.parse(tmp_path / "junit.xml").find(".//testcase")}
    assert children - {"system-out"} == {element} - {None}


def test_format_1_opens_with_only_its_fixed_fields(tmp_path):
    finding = {"kind": "race", "severity": "error", "message": "m", "location": None}
    stored = {
        "operator": "o",
        "implementation": "i",
        "target": "sim",
        "verdict": "fail",
        "cases": 3,
        "findings": [finding],
    }
    text = json.dumps({"format": 1, "checks": [stored]}, indent=1)
    (tmp_path / "r.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_results(tmp_path / "r.json").checks[0].findings[0].kind == "race"


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 1, "che', "not a readable"), ("[]", "not a readable"), ('{"format": 2}', "upgrade")],
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(ResultsError, match=message):
        read_results(tmp_path / "r.json")
