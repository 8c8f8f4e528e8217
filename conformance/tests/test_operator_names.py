"""A user's operator may have the name of a built-in one, and saved cases are never dropped without a word."""

import os
import shlex
from pathlib import Path

import msgspec
import pytest

from ascend_conformance._cli.replaying import _jobs as replay_jobs
from ascend_conformance._config.project import find_project
from ascend_conformance._errors import UsageError
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._model.plan import Job
from ascend_conformance._operators import OPERATORS
from ascend_conformance._planning import make_jobs, with_known, with_saved_cases

SOURCE = """
from ascend_conformance import operator

@operator(inputs={"x": "N"}, sizes="N=1..8", dtypes=["float32"])
def gather(x):
    return x * 2

def wrong(x):
    return x * 3
"""
ENTRY = '[[tool.ascend-conformance.implementations]]\noperator = "{}"\nimplementation = "ops.py:{}"\n'
OWN_AXES = {"dtype": "float32", "N": 2, "values.x": "normal", "strides.x": "contiguous"}
BUILT_IN_CASE = Space.of(OPERATORS["gather"]).closest_valid_case({})


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ops.py").write_text(SOURCE)
    Path("pyproject.toml").write_text(ENTRY.format("ops.py:gather", "wrong"))


def jobs(operators, implementations=()):
    return make_jobs(operators, implementations, (), find_project(Path()), "sim")


def save(name, case):
    path = Path("cases", name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(msgspec.json.encode(case))
    return path


def test_it_is_checked_and_replayed_under_a_name_of_its_own(command):
    (check,) = command("run", "gather", "--cases", 2, "-x").checks
    (finding,) = check["findings"]
    assert (check["operator"], finding["kind"]) == ("own.gather", "wrong-value")
    assert finding["case"]["operator"] == "own.gather"
    path = Path(shlex.split(finding["replay"])[2])
    for operator in (None, "ops.py:gather"):
        assert [job.declaration for job in replay_jobs(path, operator, [])] == ["ops.py:gather"]


@pytest.mark.parametrize("operators", [[], ["gather"], ["Gather"], ["ops.py:gather"]])
def test_the_projects_operator_wins(operators):
    assert jobs(operators) == [Job("own.gather", "ops.py:wrong", declaration="ops.py:gather")]


def test_a_project_may_list_both():
    Path("pyproject.toml").write_text(ENTRY.format("ops.py:gather", "wrong") + ENTRY.format("gather", "other"))
    assert [(job.operator, job.declaration) for job in jobs([])] == [("own.gather", "ops.py:gather"), ("gather", None)]


def test_an_explicit_file_wins_over_the_projects_operator():
    Path("other.py").write_text(SOURCE)
    assert jobs(["other.py:gather"], ["ops.py:wrong"])[0].declaration == "other.py:gather"
    with pytest.raises(UsageError, match="lists no implementation"):
        jobs(["other.py:gather"])


@pytest.mark.parametrize(("operator", "counts"), [("ops.py:gather", [1, 0]), ("gather", [1, 1])])
def test_a_known_failure_names_it_either_way(operator, counts):
    fields = f'operator = "{operator}"\nimplementation = "ops.py:wrong"\nkind = "race"\nwhere = "N=2"\nreason = "r"'
    Path("known.toml").write_text(f"[[known]]\n{fields}")
    both = [*jobs([]), Job("gather", "ops.py:wrong")]
    assert [len(job.known) for job in with_known(both, Path("known.toml"), find_project(Path()))] == counts


def test_saved_cases_go_to_their_own_operator_even_from_before_the_built_in():
    save("gather-1.json", BUILT_IN_CASE)
    earlier = save("gather-2.json", Case(operator="gather", axes=OWN_AXES))
    save("own_gather-3.json", Case(operator="own.gather", axes=OWN_AXES, seed=1))
    warnings = []
    own, built_in = with_saved_cases([*jobs([]), Job("gather", "a:f")], Path(), warnings.append)
    assert own.kept == [Case(operator="own.gather", axes=OWN_AXES, seed=seed) for seed in (0, 1)]
    assert (built_in.kept, warnings) == ([BUILT_IN_CASE], [])
    assert replay_jobs(earlier, None, [])[0].case == own.kept[0]


def test_a_case_of_the_built_in_is_replayed_on_the_built_in():
    path = save("gather-1.json", BUILT_IN_CASE)
    assert replay_jobs(path, None, ["a:f"]) == [Job("gather", "a:f", case=BUILT_IN_CASE)]
    with pytest.raises(UsageError, match=r"a case of gather, not of own\.gather"):
        replay_jobs(path, "ops.py:gather", ["a:f"])


def test_each_saved_case_that_is_left_out_is_mentioned():
    save("gather-invalid.json", Case(operator="gather", axes=OWN_AXES))
    save("gather-misnamed.json", Case(operator="attention", axes={}))
    save("gather-unreadable.json", "text")
    for seed in range(101):
        os.utime(save(f"gather-{seed}.json", msgspec.structs.replace(BUILT_IN_CASE, seed=seed)), (seed, seed))
    warnings = []
    (job,) = with_saved_cases([Job("gather", "a:f")], Path(), warnings.append)
    assert {case.seed for case in job.kept} == set(range(1, 101))
    for word in ("invalid.json", "misnamed.json", "unreadable.json", "101 saved cases"):
        assert word in " ".join(warnings)


def test_so_is_one_outside_the_domain(check):
    kept = [Space.of(OPERATORS["softmax_lse"]).closest_valid_case({"N": size}) for size in (7, 5000)]
    result = check("softmax_lse", "daily.py:right", ["N=1..9"], kept=kept, cases=1)
    assert result.kept_cases == 1
    assert any("not tried" in note for note in result.notes)


def test_a_case_from_before_an_axis_was_added_is_retried_and_replayed(check):
    axes = {name: value for name, value in BUILT_IN_CASE.axes.items() if name != "strides.table"}
    path = save("gather-1.json", Case(operator="gather", axes=axes))
    (job,) = with_saved_cases([Job("gather", "a:f")], Path(), pytest.fail)
    assert check("gather", "ascend_references:gather", kept=job.kept, seconds=0.001).kept_cases == 1
    (job,) = replay_jobs(path, None, ["ascend_references:gather"])
    assert job.case == BUILT_IN_CASE
