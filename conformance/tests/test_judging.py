import pytest

CORRECT = {
    "in_torch.py:softmax": "softmax_lse",
    "in_torch.py:softmax_into": "softmax_lse",
    "in_triton.py:softmax": "softmax_lse",
    "in_torch.py:gather": "gather",
    "in_torch.py:reverse": "reverse_by_length",
    "in_torch.py:coarsen": "coarsen_mask",
}


def errors(result):
    return [finding for finding in result.findings if finding.severity == "error"]


@pytest.mark.parametrize("implementation", CORRECT)
@pytest.mark.sweep(sample="triton|softmax")
def test_correct_implementations_pass(check, implementation):
    result = check(CORRECT[implementation], implementation)
    assert result.verdict == "pass"
    assert {finding.kind for finding in result.findings} <= {"missing-refusal"}


@pytest.mark.parametrize(
    ("operator", "name", "kind", "smallest"),
    [
        ("softmax_lse", "softmax_with_nan_rows", "wrong-value", "N=1 M=1 values.x=masked_rows"),
        ("softmax_lse", "softmax_in_base_10", "wrong-value", "float32 N=1 M=1"),
        ("softmax_lse", "softmax_in_fp32", "wrong-dtype", "float16 N=1 M=1"),
        ("softmax_lse", "softmax_with_flat_lse", "wrong-shape", "N=1 M=1"),
        ("softmax_lse", "softmax_ignoring_out", "unwritten-result", "N=1 M=1 out=given"),
        ("gather", "gather_wrapping", "wrong-value", "values.indices=any_negative"),
        ("gather", "gather_clamping_in_place", "input-modified", "R=1 C=1 M=1"),
        ("gather", "gather_leaving_defaults", "unwritten-result", "R=1 C=1 M=1"),
        ("gather", "gather_overrunning", "out-of-bounds", "R=1 C=1 M=1"),
    ],
)
def test_a_fault_is_found_once_and_shrunk(check, operator, name, kind, smallest):
    result = check(operator, f"in_torch.py:{name}")
    assert (result.verdict, [finding.kind for finding in errors(result)]) == ("fail", [kind])
    assert smallest in errors(result)[0].case_summary


def test_a_running_sum_in_half_precision_is_an_error(check):
    assert check("softmax_lse", "in_torch.py:softmax_with_half_sum", ["dtype=bf16"], exit_first=True).verdict == "fail"


@pytest.mark.parametrize(("strict", "verdict"), [(False, "pass"), (True, "fail")])
def test_reduced_precision_is_a_warning(check, strict, verdict):
    result = check("softmax_lse", "in_torch.py:softmax_with_rounded_lse", strict=strict)
    assert (result.verdict, errors(result)) == (verdict, [])
    assert "reduced-precision" in {finding.kind for finding in result.findings}


def test_distinct_faults_are_each_reported_once(check):
    found = [(f.kind, f.case["axes"]) for f in errors(check("gather", "in_torch.py:gather_with_three_faults"))]
    assert sorted((kind, axes["R"] == 0, axes["dtype"], axes["values.indices"]) for kind, axes in found) == [
        ("exception", True, "float32", "random"),
        ("wrong-value", False, "float32", "any_negative"),
        ("wrong-value", False, "int8", "random"),
    ]


@pytest.mark.parametrize(
    ("name", "kind", "line"),
    [
        ("overrunning", "out-of-bounds", "peeked = "),
        ("with_narrow_offsets", "offset-overflow", "row * row_stride"),
        ("with_a_program_for_each_row", "grid-limit", "[grid]"),
        pytest.param("holding_a_whole_row", "on-chip-overflow", "def _three", marks=pytest.mark.ascend_compiler),
    ],
)
def test_the_edge_cases_alone_reach_the_simulators_checks(check, source_at, name, kind, line):
    (finding,) = errors(check("softmax_lse", f"in_triton.py:softmax_{name}", cases=1, exit_first=True))
    assert finding.kind == kind
    assert line in source_at(finding.location)


def test_every_autotune_config_is_judged(check):
    (finding,) = errors(check("softmax_lse", "in_triton.py:softmax_with_one_bad_config", exit_first=True))
    assert "autotune config 2" in finding.message


def test_an_unsupported_launch_is_inconclusive_even_if_caught(check):
    result = check("softmax_lse", "in_triton.py:softmax_hiding_an_unsupported_launch")
    assert result.verdict == "inconclusive"
    assert "inline_asm" in result.reason


def test_a_launch_error_that_is_swallowed_is_a_finding(check, source_at):
    (finding,) = errors(check("softmax_lse", "two_faults.py:falling_back", exit_first=True))
    assert finding.kind == "swallowed-error"
    assert "_copy[" in source_at(finding.location)


def test_cases_that_launch_no_kernel_are_counted(check):
    result = check("softmax_lse", "two_faults.py:launching_for_fp32", ["N=1..9 M=1..9 rank=2"], compiles=False)
    assert result.verdict == "pass"
    assert result.cases_without_launch == result.cases - result.dtypes["float32"].cases > 0
