import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ascend_conformance import Input, operator

EXAMPLE = Path(__file__).parents[2] / "examples/own_operator"
OWN = "own_operators.py:"


@pytest.mark.parametrize(
    ("name", "correct", "faulty"),
    [
        ("rope", "by_complex", ["backwards"]),
        ("layer_norm", "in_steps", ["without_the_last", "summed_in_half"]),
        ("swiglu", "in_fp32", ["with_gelu"]),
        ("causal_softmax", "in_steps", ["one_too_far"]),
        ("quantise", "by_reciprocal", ["truncating"]),
        ("embed", "by_selecting", ["through_half"]),
        ("turn", "in_fp64", ["backwards"]),
        ("relu", "with_other_zeros", ["leaking"]),
        ("count", "in_fp32", ["too_few"]),
    ],
)
@pytest.mark.sweep(sample="quantise|relu")
def test_the_derived_bound_tells_right_from_wrong(check, name, correct, faulty):
    result = check(OWN + name, f"{OWN}{name}_{correct}", strict=True)
    assert (result.verdict, result.findings) == ("pass", [])
    assert check(OWN + name, OWN + name).verdict == "pass"
    for fault in faulty:
        found = check(OWN + name, f"{OWN}{name}_{fault}", exit_first=True).findings
        assert {finding.kind for finding in found if finding.severity == "error"} == {"wrong-value"}


@pytest.mark.parametrize(
    ("name", "step"),
    [("spectrum", "aten._fft"), ("through_numpy", "steps after .numpy()"), ("conjugated", "aten._conj")],
)
def test_a_step_with_no_rule_is_never_a_pass(check, name, step):
    result = check(OWN + name, OWN + name)
    assert result.verdict == "inconclusive"
    assert f"no error bound is known for {step}" in result.reason


def test_a_given_bound_needs_no_rules(check):
    assert check(OWN + "bounded_spectrum", OWN + "spectrum").verdict == "pass"


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({"inputs": {"y": "N"}}, "no parameter of"),
        ({"inputs": {"x": "N"}}, "scale, a parameter"),
        ({"inputs": {"x": "N/2", "scale": "N"}}, "is not a size"),
        ({"inputs": {"x": Input("N", "complex64"), "scale": "N"}}, "is not one of"),
        ({"inputs": {"x": Input("N", low=0), "scale": "N"}}, "both low and high"),
        ({"inputs": {"x": "N"}, "options": {"scale": 2}}, "must be a list"),
        ({"inputs": {"x": Input("N", unique=True), "scale": "N"}}, "needs an integer dtype"),
        ({"inputs": {"x": Input("N", "int32", unique=True), "scale": "N"}}, "needs low and high"),
        ({"inputs": {"x": Input("B N", "int32", cumulative="N"), "scale": "N"}}, "takes one axis"),
        ({"inputs": {"x": Input("B N", "int32", 0, 9, lengths="scale"), "scale": "B"}}, "to be a block table"),
        (
            {"inputs": {"x": Input("B N", "int32", 0, 9, lengths="scale", page_size=4), "scale": "N"}},
            "each of its rows",
        ),
        ({"inputs": {"x": "N", "scale": "M"}, "constraints": "N <= M"}, "must be a list"),
    ],
)
def test_a_bad_declaration_is_explained(declaration, message):
    with pytest.raises((TypeError, ValueError), match=message):
        operator(**declaration)(lambda x, scale: x * scale)


FAULTY_TESTS = """
from kernel import triton_rms_norm
from rms_norm import rms_norm

def test_right(check_conformance):
    check_conformance(rms_norm, triton_rms_norm, only="N=1..1024", cases=20)
"""


@pytest.mark.sweep
def test_the_example_in_a_users_pytest_and_from_its_pyproject(command, tmp_path):
    """With a fault put in: the sum of squares keeps only the last tile."""
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "kernel.py").write_text((EXAMPLE / "kernel.py").read_text().replace("squares +=", "squares ="))
    (tmp_path / "test_more.py").write_text(FAULTY_TESTS)
    done = subprocess.run([sys.executable, "-m", "pytest", "-n2"], cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout
    assert "smallest case: dtype=float16 M=1 N=1025" in done.stdout
    checks = json.loads((tmp_path / "conformance-report/results.json").read_text())["checks"]
    assert sorted(check["verdict"] for check in checks) == ["fail", "pass"]
    shutil.copy(EXAMPLE / "kernel.py", tmp_path)
    done = command("run", "--cases", 20, "--strict")
    assert done.returncode == 0
    assert done.checks[0]["operator"] == "rms_norm"
    assert done.checks[0]["kept_cases"] > 0


MOVING_TESTS = """
import os
import pytest

@pytest.mark.parametrize("folder", ["right", "wrong"])
def test_in(folder, check_conformance, monkeypatch):
    monkeypatch.chdir(folder)
    check_conformance("softmax_lse", "kernel.py:softmax", cases=1)

def test_misspelt(check_conformance):
    check_conformance("softmx", "kernel.py:softmax")

def test_never_reached():
    pass
"""


def test_the_fixture_follows_a_test_into_its_folder_and_reports_what_did_not_run(daily, tmp_path):
    for folder, name in (("right", "right"), ("wrong", "past_a_tile")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "kernel.py").write_text(f"{daily.read_text()}softmax = {name}")
    (tmp_path / "test_it.py").write_text(MOVING_TESTS)
    done = subprocess.run([sys.executable, "-m", "pytest", "--maxfail=2"], cwd=tmp_path, capture_output=True, text=True)
    assert "2 failed, 1 passed" in done.stdout
    assert "replay ../conformance-report/cases/" in done.stdout
    results = json.loads((tmp_path / "conformance-report/results.json").read_text())
    assert [check["verdict"] for check in results["checks"]] == ["fail", "not_run"]
    assert "stopped before its last test" in results["incomplete"]
