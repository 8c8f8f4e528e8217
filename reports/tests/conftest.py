import pytest

from ascend_reports import Check, Comparison, DtypeCounts, Excerpt, Finding, KnownEntry, Results, Sample
from ascend_reports.internal import PassingDomain


@pytest.fixture
def check():
    def make(verdict="pass", **details):
        return Check(
            **{"operator": "gather", "implementation": "a.py:f", "target": "sim", "verdict": verdict} | details
        )

    return make


@pytest.fixture
def finding():
    def make(kind="wrong-value", line=None, text="x = load(p)", **details):
        if line:
            details |= {"location": f"a.py:{line}", "excerpts": [Excerpt(f"a.py:{line}", line, line, [text])]}
        return Finding(**{"kind": kind, "severity": "error", "message": "a message"} | details)

    return make


@pytest.fixture
def hostile():
    return "<script>alert('&\"')</script></style><img src=x>]]> |`*[a](b)\x1b\x00é"


@pytest.fixture
def hostile_results(hostile):
    """With that text in every field that can hold a user's."""
    comparison = Comparison(result=hostile, shape=[1], case_summary=hostile, cells=[hostile])
    comparison.axis_names = [hostile]
    comparison.axes = (None, 0)
    comparison.samples = [Sample((0,), hostile, hostile, hostile, True)]
    texts = "kind message location replay script case_summary suggestion known link known_entry"
    finding = Finding(
        **dict.fromkeys(texts.split(), hostile),
        severity="error",
        also=[hostile],
        excerpts=[Excerpt(hostile, 1, 1, [hostile])],
        comparisons=[comparison],
    )
    check = Check(
        **dict.fromkeys(["operator", "implementation", "target", "device"], hostile),
        **{name: [hostile] for name in ("notes", "domain", "not_checked", "lines_never_run", "branches_never_taken")},
        **{name: {hostile: 1} for name in ("declined", "laws", "largest", "on_chip_bytes")},
        specialisations={hostile: True},
        verdict="fail",
        cases=1,
        family=hostile,
        passing_domain=PassingDomain([hostile], 1),
        covered={hostile: ["1"]},
        findings=[finding],
        dtypes={hostile: DtypeCounts(), "float16": DtypeCounts()},
        reached={hostile: {hostile: 1}},
        known=[KnownEntry(place=hostile, reason=hostile, cases=1)],
    )
    other = Check(operator="b", implementation="b", target="b", verdict="not_run", reason=hostile)
    details = {"settings": {hostile: hostile}, "sources": {hostile: {1: hostile}}}
    return Results(checks=[check, other], created=hostile, incomplete=hostile, **details)
