from pathlib import Path

import pytest

from ascend_conformance._config.known import read_known
from ascend_conformance._errors import UsageError
from ascend_conformance._model.plan import Job, KnownFailureEntry
from ascend_reports.internal import facts_of

ENTRY = """[[known]]
operator = "softmax_lse"
implementation = "daily.py:past_a_tile"
kind = "wrong-value"
where = "N=129.."
reason = "the second tile is lost"
link = "https://example.org/1"
"""


def known(kind, *region, line=""):
    return [KnownFailureEntry("known.toml:1", [kind], list(region), line, "a reason", None)]


@pytest.mark.parametrize(
    ("operator", "implementation"),
    [("softmax_lse", "daily.py:past_a_tile_or_in_float16"), ("softmax_lse", "daily.py:raising")],
)
def test_the_printed_entries_excuse_their_findings(check, tmp_path, operator, implementation):
    findings = check(operator, implementation).findings
    (tmp_path / "known.toml").write_text("\n".join(finding.known_entry for finding in findings), encoding="utf-8")
    entries = [entry.known for entry in read_known(tmp_path / "known.toml")]
    assert all(entry.region for entry in entries)
    assert check(operator, implementation, known=entries).verdict == "known"


def test_only_its_region_is_excused_and_shrinking_stays_outside_it(check):
    result = check("softmax_lse", "daily.py:past_a_tile", known=known("wrong-value", "N=..199"))
    assert result.verdict == "fail"
    assert [finding.known for finding in result.findings] == [None, "a reason"]
    assert result.findings[0].case["axes"]["N"] == 200


@pytest.mark.parametrize("entry", [known("wrong-value"), known("exception", line="another line")])
def test_only_its_kind_and_its_line_are_excused(check, entry):
    assert check("softmax_lse", "daily.py:raising", known=entry).verdict == "fail"


def test_an_entry_is_tried_where_no_case_would_go_and_reported_once_it_passes(check):
    entry = known("wrong-value", "N=777")
    assert check("softmax_lse", "daily.py:at_one_size", known=entry, cases=1).verdict == "known"
    mended = check("softmax_lse", "daily.py:right", known=entry, cases=1)
    assert mended.verdict == "pass"
    assert "known.toml:1 no longer fails" in dict(facts_of(mended))["known failure"]


@pytest.mark.sweep
def test_a_known_crash_leaves_the_rest_checked(check):
    result = check("softmax_lse", "daily.py:crashing", known=known("crash", "N=9.."), cases=20)
    assert result.verdict == "known"
    assert result.cases >= 20


def test_cases_that_a_known_failure_stops_are_not_judged(check):
    partly = check("softmax_lse", "daily.py:raising", known=known("exception"), cases=20)
    assert (partly.verdict, list(partly.cases_stopped)) == ("known", ["known.toml:1"])
    assert "which the known failure at known.toml:1 stopped" in dict(facts_of(partly))["not judged"]
    wholly = check("softmax_lse", "daily.py:raising", ["N=17"], known=known("exception"), cases=20)
    assert (wholly.verdict, wholly.cases) == ("inconclusive", 0)


@pytest.mark.parametrize(
    ("operator", "name", "entry", "hidden"),
    [
        ("softmax_lse", "peeking", "out-of-bounds", "wrong-value"),
        ("softmax_lse", "with_a_large_grid", "grid-limit", "wrong-value"),
        ("softmax_lse", "in_fp64", "wrong-dtype", "wrong-value"),
        ("softmax_lse", "flat", "wrong-shape", "wrong-value"),
        ("merge_attention", "with_a_wrong_lse", "wrong-value", "broken-law"),
    ],
)
def test_a_known_failure_hides_no_other(check, operator, name, entry, hidden):
    settings = {"known": known(entry), "cases": 1, "exit_first": True, "compiles": False}
    only = ["strides=contiguous", "N=1..9"] if operator == "softmax_lse" else ["strides=contiguous"]
    twin = check(operator, f"two_faults.py:{name}", only, **settings)
    assert (twin.verdict, twin.cases_stopped) == ("known", {})
    result = check(operator, f"two_faults.py:{name}_and_more", only, **settings)
    assert {finding.kind for finding in result.findings if not finding.known} == {hidden}


def test_an_entry_for_one_result_excuses_no_other(check, tmp_path):
    only = ["strides=contiguous T=1..9 P=1..9 D=1..16 law=none"]
    findings = check("merge_attention", "two_faults.py:with_a_wrong_lse", only, cases=1).findings
    (tmp_path / "known.toml").write_text("\n".join(finding.known_entry for finding in findings), encoding="utf-8")
    entries = [entry.known for entry in read_known(tmp_path / "known.toml")]
    assert entries[0].results == ["lse"]
    assert check("merge_attention", "two_faults.py:with_a_wrong_lse", only, cases=1, known=entries).verdict == "known"
    both = check("merge_attention", "two_faults.py:with_two_wrong_results", only, cases=1, known=entries)
    assert {finding.argument for finding in both.findings if not finding.known} == {"out"}


def test_from_the_command_line(command, daily, tmp_path):
    text = ENTRY.replace("daily", "../daily").replace("kind", "Kind").replace("softmax", "Softmax")
    (tmp_path / "my files").mkdir()
    (tmp_path / "my files/known.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    done = command(
        "run", "softmax_lse", "--impl", "daily.py:past_a_tile", "--cases", 9, "--known", "my files/known.toml"
    )
    assert (done.returncode, done.checks[0]["verdict"]) == (0, "known")
    assert "the second tile is lost https://example.org/1" in done.stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("reason", "reson", ":14: unknown key 'reson'; did you mean reason?"),
        ("implementation", "impl", ":11: unknown key 'impl'; did you mean implementation?"),
        ("wrong-value", "wrong-valu", ":12: unknown kind 'wrong-valu'; did you mean wrong-value?"),
        ("softmax_lse", "softmax", ":10: unknown operator 'softmax'; did you mean softmax_lse?"),
        ("N=129", "Q=129", ":13: unknown axis 'Q'"),
        ('"N=129.."', "129", ":13: where must be a string or a list"),
        ("the second tile is lost", " ", ":14: reason may not be empty"),
        ('kind = "wrong-value"', "", ":10: this entry needs `kind`"),
        ("[[known]]", "[[knwon]]", ":9: unknown key 'knwon'; did you mean known?"),
        ('"N=129.."', "N=129..", "not valid TOML.*line 13"),
    ],
)
def test_a_bad_entry_gets_its_line(tmp_path, old, new, message):
    (tmp_path / "known.toml").write_text(f"{ENTRY}# {new} = a comment\n{ENTRY.replace(old, new)}")
    with pytest.raises(UsageError, match=message.replace("?", r"\?")):
        read_known(tmp_path / "known.toml")


def test_its_format_is_checked(tmp_path):
    (path := tmp_path / "known.toml").write_text(f"format = 1\n{ENTRY}")
    (entry,) = read_known(path)
    assert entry.covers(Job("softmax_lse", f"{Path('daily.py').absolute()}:past_a_tile"))
    assert not entry.covers(Job("softmax_lse", "daily.py:right"))
    path.write_text("format = 2\nnew_key = 1")
    with pytest.raises(UsageError, match="upgrade"):
        read_known(path)
