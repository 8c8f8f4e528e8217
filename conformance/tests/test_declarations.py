"""Each part of a declaration tells a right implementation from a wrong one."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ascend_conformance import Operator, tolerances

EXAMPLES = Path(__file__).parents[2] / "examples"
FILE = "declared.py:"


def errors(result):
    return {finding.kind for finding in result.findings if finding.severity == "error"}


@pytest.mark.parametrize(
    ("operator", "name"),
    [
        ("decay_rows", "decay_rows"),
        ("decay_rows", "decay_rows_in_steps"),
        ("double_in_place", "double_in_place"),
        ("top_k", "top_k_last_of_equals"),
        ("paged_sum", "paged_sum"),
        ("negate", "negate_rows"),
    ],
)
def test_a_right_implementation_passes(check, operator, name):
    result = check(FILE + operator, FILE + name, strict=True)
    assert (result.verdict, result.reason, result.findings) == ("pass", None, [])


@pytest.mark.parametrize(
    ("operator", "name", "kind", "text"),
    [
        ("decay_rows", "decay_rows_in_a_copy", "wrong-value", "state["),
        ("decay_rows", "decay_rows_touching_the_rest", "wrong-value", "is 0, but should be -0"),
        ("decay_rows", "decay_rows_spoiling_an_input", "input-modified", "the input x["),
        ("double_in_place", "double_in_a_copy", "wrong-value", "x["),
        ("top_k", "top_k_repeating", "wrong-value", "a place is named twice"),
        ("top_k", "top_k_from_one", "wrong-value", "fails the operator's check"),
        ("paged_sum", "paged_sum_of_whole_pages", "wrong-value", "out["),
        ("negate", "negate_except_one_row", "broken-law", "the law `halves`"),
        ("negate", "negate_except_at_the_edge", "wrong-value", "is 1, but should be -1"),
    ],
)
def test_a_wrong_implementation_fails(check, operator, name, kind, text):
    result = check(FILE + operator, FILE + name, ["strides=contiguous"], exit_first=True)
    assert errors(result) == {kind}
    assert text in result.findings[0].message


def test_a_declared_invalid_input_must_be_refused(check):
    (finding,) = check(f"{FILE}negate", f"{FILE}negate", cases=1).findings
    assert finding.kind == "missing-refusal"
    assert finding.message.endswith("x with one axis")


def test_a_write_that_is_not_declared_is_never_a_pass(check):
    result = check(f"{FILE}undeclared_write", f"{FILE}undeclared_write_in_a_copy", cases=1)
    assert result.verdict == "inconclusive"
    assert "mutated=True" in result.reason


def test_a_custom_tolerance_must_judge_each_mutated_input(check):
    result = check(f"{FILE}double_unjudged", f"{FILE}double_in_a_copy", cases=1)
    assert result.verdict == "inconclusive"
    assert "no result named `x`" in result.reason


def test_a_tolerance_that_would_be_ignored_is_refused():
    with pytest.raises(ValueError, match="not both"):
        Operator(lambda x: x, {"x": "N"}, tolerance=tolerances.Custom(list), check=bool)
    with pytest.raises(TypeError, match="must be one such as"):
        Operator(lambda x: x, {"x": "N"}, tolerance=1e-3)


def test_a_reference_may_use_an_input_as_scratch_space(check):
    result = check(f"{FILE}with_scratch", f"{FILE}with_scratch_untouched", cases=1)
    assert result.verdict == "pass"
    assert "what the reference writes to its input `x`" in result.not_checked[0]


def test_a_reference_that_overwrites_an_input_does_not_fail_against_itself(check):
    result = check(f"{FILE}with_scratch", f"{FILE}with_scratch", ["strides=contiguous"], cases=1)
    assert result.verdict == "inconclusive"
    assert "Input(..., mutated=True)" in result.reason
    assert errors(result) == set()


@pytest.mark.parametrize(
    ("folder", "name", "right", "wrong", "kind"),
    [
        ("cache_write", "write_cache", "", "", None),
        ("cache_write", "write_cache", "slot >= 0", "slot > 0", "wrong-value"),
        ("cache_write", "write_cache", "slot >= 0", "slot >= -1", "out-of-bounds"),
        ("recurrence", "gated_scan", "", "", None),
        ("recurrence", "gated_scan", "state + sequence * width + columns", "state + columns", "wrong-value"),
        ("recurrence", "gated_scan", "* running +", "* running.to(tl.bfloat16) +", "wrong-value"),
    ],
)
def test_the_examples_pass_until_a_fault_is_planted(check, tmp_path, folder, name, right, wrong, kind):
    source = (EXAMPLES / folder / "kernel.py").read_text()
    assert right in source
    (tmp_path / "kernel.py").write_text(source.replace(right, wrong))
    operator = f"{EXAMPLES / folder / name}.py:{name}"
    result = check(operator, f"{tmp_path}/kernel.py:triton_{name}", ["T=1..60"], exit_first=True, compiles=False)
    assert (result.verdict, errors(result)) == (("fail", {kind}) if kind else ("pass", set()))


@pytest.mark.sweep
def test_the_script_of_a_finding_shows_a_missing_write(command, tmp_path):
    shutil.copy(Path(__file__).with_name("implementations") / "declared.py", tmp_path)
    done = command("run", f"{FILE}decay_rows", "--impl", f"{FILE}decay_rows_in_a_copy", "-x", "-j1")
    script = done.checks[0]["findings"][0]["script"].split()[-1]
    for name, code in (("decay_rows_in_a_copy", 1), ("decay_rows_in_steps", 0)):
        shown = subprocess.run([sys.executable, script, "cpu", FILE + name], cwd=tmp_path, capture_output=True)
        assert shown.returncode == code, shown.stderr
