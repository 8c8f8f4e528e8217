import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest
from markdown_it import MarkdownIt

from ascend_reports import Check, Results, ResultsError, _results, read_results, write_reports
from ascend_reports.internal import facts_of


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text(tmp_path, hostile, hostile_results):
    folder, shown = tmp_path / "a folder", hostile.replace("\x1b\x00", r"\x1b\x00")
    html = write_reports(hostile_results, folder).read_text(encoding="utf-8")
    markdown = MarkdownIt().enable("table").render((folder / "summary.md").read_text(encoding="utf-8"))
    for page in map(Page, (html, markdown)):
        assert not page.tags & {"script", "img"}
        assert shown in page.text
        assert all(link.startswith("#") for link in page.links)
    assert markdown.count("<td") == 10
    assert ElementTree.parse(folder / "junit.xml").find(".//failure").get("message") == shown
    assert read_results(folder / "results.json") == hostile_results


@pytest.mark.parametrize(
    ("verdict", "element"), [("pass", None), ("fail", "failure"), ("inconclusive", "error"), ("not_run", "skipped")]
)
def test_only_a_pass_looks_like_one(tmp_path, check, verdict, element):
    results = Results(checks=[check(verdict)])
    assert f"ascend-conformance: {verdict.replace('_', ' ')}" in Page(write_reports(results, tmp_path).read_text()).text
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
    [
        ('{"format": 1, "che', "not a readable"),
        ("[]", "not a readable"),
        ('{"format": 1, "operator": "gather"}', "missing required field `checks`"),
        ('{"format": 2}', "upgrade"),
        (" " * 1001, "larger than the limit"),
    ],
    ids=len,
)
def test_other_files_are_refused(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(_results, "MAX_BYTES", 1000)
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(ResultsError, match=message):
        read_results(tmp_path / "r.json")


def test_a_run_that_stopped_early_is_no_pass(tmp_path, check):
    write_reports(Results(checks=[check()], incomplete="it was killed"), tmp_path)
    assert "inconclusive" in (tmp_path / "summary.md").read_text().splitlines()[0]
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//error").get("message") == "it was killed"


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[name], value) for name, value in part.items())
    return len(whole) == len(part) and all(map(holds, whole, part)) if isinstance(part, list) else whole == part


def test_what_release_0_1_0_stored_opens_whole(tmp_path):
    path = Path(__file__).with_name("results_of_0.1.0.json")
    results = read_results(path)
    assert holds(json.loads(msgspec.json.encode(results)), json.loads(path.read_bytes()))
    assert results.checks[0].findings[0].message in Page(write_reports(results, tmp_path).read_text()).text


def test_a_large_run_gives_a_small_page_that_misses_no_finding(tmp_path, check, finding):
    checks = [check("fail", implementation=f"{n}.py:f", findings=[finding(message=f"fault {n}.")]) for n in range(1000)]
    page = write_reports(Results(checks=checks), tmp_path).read_text()
    assert all(f"fault {number}." in page for number in range(1000))
    assert len(page) < 2**20 > (tmp_path / "summary.md").stat().st_size


def test_a_long_list_of_lines_that_never_ran_uses_ranges():
    missed = [f"k.cpp:{line}" for line in (*range(2, 60, 2), 70, 80, 81)]
    names = {"operator": "gather", "implementation": "a.py:f", "target": "sim", "verdict": "pass"}
    check = Check(**names, covered={"k.cpp": ["1", "60", "75"]}, lines_never_run=missed)
    assert ("never ran", "k.cpp:2-58, 70, 80-81") in facts_of(check)
