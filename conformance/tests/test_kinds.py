"""The table of kinds decides an observation's severity, and the simulator and the docs agree with it."""

import ast
import re
from pathlib import Path

import msgspec
import pytest

import ascend_sim
from ascend_conformance._model.observation import Observation
from ascend_reports import Check, Finding, Results, read_results, write_reports
from ascend_reports.internal import KINDS, compare

DOCS = Path(__file__).parents[2] / "docs"
# These errors are only warnings where the simulator cannot be sure of them.
HINTS = {("race", "warning"), ("undefined-value", "warning"), ("autotune-side-effect", "warning")}
USUAL = {(name, kind.severity) for name, kind in KINDS.items()}
# The simulator's functions and classes whose first argument is a kind.
TAKE_A_KIND = {"finding", "_finding", "fail", "Origin"}


@pytest.mark.parametrize("kind", KINDS)
def test_an_observation_has_the_severity_of_its_kind(kind):
    assert Observation(kind=kind, message="m").severity == KINDS[kind].severity


def test_a_severity_that_is_given_is_kept_between_processes():
    hint = Observation(kind="race", own_severity="warning", message="m")
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(hint), type=Observation).severity == "warning"


def test_an_observation_of_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="`wrong-vale` is no kind of finding"):
        Observation(kind="wrong-vale", message="m")


def test_stored_results_with_an_unknown_kind_open_and_compare(tmp_path):
    names = {"operator": "gather", "implementation": "a.py:f", "target": "sim"}
    finding = Finding(kind="from-a-later-release", severity="error", message="m")
    write_reports(Results(checks=[Check(**names, verdict="fail", cases=9, findings=[finding])]), tmp_path)
    old = read_results(tmp_path / "results.json")
    new = Results(checks=[Check(**names, verdict="pass", cases=9)])
    assert [change.heading for change in compare(old, new)] == ["fixed", "verdict"]


def text_of(node):
    """Gives the value of a string literal, or None for any other node."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def reported_by_call(call):
    """Gives the kind and severity in calls such as `Finding(kind="race")` and `Origin("race", Rank.HAZARD)`."""
    name = ast.unparse(call.func).rpartition(".")[2]
    keywords = {keyword.arg: text_of(keyword.value) for keyword in call.keywords}
    if name == "Finding":
        return keywords.get("kind"), keywords.get("severity", "error")
    if name in TAKE_A_KIND and call.args:
        is_hazard = "Rank.HAZARD" in ast.unparse(call)
        return text_of(call.args[0]), keywords.get("severity", "warning" if is_hazard else "error")
    return None, None


def reported_by_branch(statements):
    """Gives the kind and severity in a branch that has `kind = "race"`, and perhaps `severity = "warning"`."""
    values = {ast.unparse(each.targets[0]): text_of(each.value) for each in statements if isinstance(each, ast.Assign)}
    return values.get("kind"), values.get("severity", "error")


def reported_by_the_simulator():
    """Reads the pairs of kind and severity from the simulator's source, since it may not import the table."""
    pairs = set()
    for path in Path(ascend_sim.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call):
                pairs.add(reported_by_call(node))
            elif isinstance(node, ast.If):
                pairs.add(reported_by_branch(node.body))
                pairs.add(reported_by_branch(node.orelse))
    interface = (Path(ascend_sim.__file__).parent / "_ascendc/runtime/launch.h").read_text(encoding="utf-8")
    of_the_machine = re.search(r'"out-of-bounds",[^;]*or "unsupported"', interface)[0]
    pairs |= {(kind, "error") for kind in re.findall(r'"([a-z-]+)"', of_the_machine) if kind != "unsupported"}
    return {(kind, severity) for kind, severity in pairs if kind is not None}


def test_the_simulator_agrees_with_the_table():
    reported = reported_by_the_simulator()
    assert reported - HINTS <= USUAL
    # Only the simulator can find these, so this also shows that its source was read well enough.
    assert {(name, kind.severity) for name, kind in KINDS.items() if kind.needs_launch} <= reported


def documented(page):
    """Lists the pairs of kind and severity in a page. The severity is a column, or else the table's first heading."""
    for table in re.findall(r"(?m)(?:^\|.*\n)+", page.read_text(encoding="utf-8")):
        headings, _rule, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
        for cells in rows:
            if headings[:2] == ["Kind", "Severity"]:
                severity = cells[1].partition(";")[0]
            elif headings[0] in ("Error", "Warning"):
                severity = headings[0].lower()
            else:
                continue
            for kind in re.findall(r"`(.*?)`", cells[0]):
                yield kind, severity


def test_the_docs_agree_with_the_table():
    """test_findings_page.py checks the page that lists every kind."""
    pairs = {pair for page in DOCS.glob("*.md") for pair in documented(page)}
    assert pairs - HINTS <= USUAL
