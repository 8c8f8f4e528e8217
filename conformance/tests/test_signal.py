"""What a first run shows: findings ranked by their inputs, a short summary, and the domain that works."""

import re
from pathlib import Path

import pytest

from ascend_conformance._cli.probing import _entry, _probe
from ascend_conformance._cli.summary import summarise
from ascend_conformance._config.known import read_known
from ascend_conformance._config.project import find_project
from ascend_conformance._engine.grouping import FailureGroup
from ascend_conformance._engine.input_classes import input_class_of
from ascend_conformance._generation.space import Space
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._operators import OPERATORS
from ascend_conformance._output.proposed_entries import PROPOSED_ENTRIES, write_proposed_entries
from ascend_reports import Check, Excerpt, Finding, KnownEntry, Results

LIMITED = Path(__file__).with_name("implementations") / "limited.py"
ENTRY = '[[known]]\noperator = "gather"\nimplementation = "a.py:f"\nkind = "{}"\nreason = "r"'


@pytest.mark.parametrize(
    ("axes", "kind", "name"),
    [
        ({"dtype": "bfloat16", "N": 4097}, "wrong-value", "ordinary"),
        ({"N": 0}, "wrong-value", "edge"),
        ({"M": 65_539}, "grid-limit", "edge"),
        ({"strides.x": "sliced"}, "wrong-value", "edge"),
        ({"strides.x": "far"}, "wrong-value", "huge"),
        ({}, "offset-overflow", "huge"),
        ({"strides.x": "stepped"}, "wrong-value", "exotic"),
        ({"strides.x": "far_last"}, "offset-overflow", "exotic"),
    ],
)
def test_the_class_of_a_bugs_inputs(axes, kind, name):
    case = Space.of(OPERATORS["softmax_lse"]).closest_valid_case({"M": 3, "N": 3} | axes)
    assert input_class_of(FailureGroup(Observation(kind=kind, message=""), case, {case})) == name


def test_a_failure_on_exotic_strides_alone_comes_with_the_domain_that_passes(check):
    result = check("softmax_lse", "limited.py:ignoring_the_last_stride")
    assert (result.verdict, {finding.input_class for finding in result.findings}) == ("fail", {"exotic"})
    assert result.passing_domain.only == ["strides=last_contiguous"]
    assert 20 <= result.passing_domain.cases < result.cases
    assert check("softmax_lse", "limited.py:ignoring_the_last_stride", result.passing_domain.only).verdict == "pass"


def test_an_ordinary_failure_comes_first_and_leaves_no_passing_domain(check):
    result = check("softmax_lse", "limited.py:wrong_twice")
    assert [result.findings[0].input_class, result.findings[-1].input_class] == ["ordinary", "exotic"]
    assert result.findings[0].comparisons[0].axis_names == ["M", "N"]
    assert result.passing_domain is None


def test_only_a_host_operator_is_said_to_run_on_the_host(check):
    assert check("coarsen_mask", "ascend_kernels:coarsen_mask", cases=1).ran_on_host
    softmax = check("softmax_lse", "daily.py:right", cases=1)
    assert (softmax.ran_on_host, softmax.family) == (False, "attention")


@pytest.mark.slow
def test_probing_leaves_out_limits_and_proposes_an_entry_that_can_be_read(tmp_path):
    job = Job("softmax_lse", f"{LIMITED}:with_limits")
    results, left_out = _probe(job, Settings(cases=30), cores=1)
    assert results.verdict == "pass"
    assert set(left_out) == {"dtype=float16,bfloat16", "strides=last_contiguous"}
    entry = _entry(job, left_out, tmp_path)
    assert "half floats only" in entry
    (tmp_path / "pyproject.toml").write_text(entry)
    assert set(find_project(tmp_path).jobs[0].only) == set(left_out)


def test_init_hides_no_wrong_value_on_ordinary_inputs(command):
    done = command("init", "softmax_lse", "--impl", f"{LIMITED}:wrong_twice", "--cases", 30)
    assert done.returncode == 1
    assert done.stdout.endswith('only = "strides=last_contiguous"\n')
    assert "N=129" in done.stderr
    assert done.checks is None


def failing(*findings):
    return Check(operator="gather", implementation="a.py:f", target="sim", verdict="fail", findings=list(findings))


def found(kind, input_class, severity="error"):
    location = f"{Path.cwd()}/kernels/a.py:7"
    excerpts = [Excerpt(location, 7, 7, ["load"])]
    details = {"input_class": input_class, "known_entry": ENTRY.format(kind), "excerpts": excerpts}
    return Finding(kind=kind, severity=severity, message=f"see {location}", location=location, **details)


def test_the_terminal_ends_with_an_index_and_keeps_the_rest_behind_a_flag(capsys):
    findings = [found("empty-grid", "ordinary", "warning"), *[found("out-of-bounds", "exotic")] * 8]
    passing = Check(operator="rope", implementation="b.py:f", target="sim", verdict="pass", notes=["a note"])
    passing.not_checked = ["something"]
    results = Results(checks=[failing(*findings, found("race", "ordinary")), passing])
    summarise(results)
    brief = capsys.readouterr().out
    index = re.findall(r"^ ?(\d+)\. (\w+) +([\w-]+) in gather at a.py:7 \[(.*)\]$", brief, re.MULTILINE)
    assert (index[0], index[-1][:3]) == (("1", "error", "race", "ordinary inputs"), ("10", "warning", "empty-grid"))
    assert brief.splitlines()[-1].startswith("Total: 9 errors, 1 warning. Checks: 1 fail, 1 pass.")
    assert re.search(r"^pass  rope b.py:f: .*, 1 thing not checked\n\n", brief, re.MULTILINE)
    assert brief.count("see kernels/a.py:7") == 3
    summarise(results, is_verbose=True)
    verbose = capsys.readouterr().out
    assert verbose.count("see kernels/a.py:7") == 10
    assert all(text in verbose and text not in brief for text in ("a note", "[[known]]", "something"))


def test_an_entry_that_excuses_nothing_is_shown_even_in_brief(capsys):
    check = failing()
    check.known = [KnownEntry(place="known.toml:1", reason="r", cases=4)]
    summarise(Results(checks=[check]))
    assert "known.toml:1 no longer fails" in capsys.readouterr().out


def test_the_proposed_entries_are_a_ready_file_that_is_never_lost_while_in_use(tmp_path):
    path = tmp_path / PROPOSED_ENTRIES

    def kinds_after(in_use, *kinds):
        results = Results(checks=[failing(*(found(kind, "ordinary") for kind in kinds))])
        write_proposed_entries(results, tmp_path, in_use)
        return [entry.known.kinds[0] for entry in read_known(path)] if path.exists() else None

    assert kinds_after(None, "race") == ["race"]
    assert kinds_after(path) == ["race"]
    assert kinds_after(path, "hang") == ["race", "hang"]
    assert kinds_after(None, "crash") == ["crash"]
    assert kinds_after(None) is None
