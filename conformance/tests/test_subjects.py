"""The vendor's unchanged code, where ../shared has it."""

import subprocess
import sys

import pytest


@pytest.fixture
def errors_in(check, shared):
    def find(operator, subject, *only, **settings):
        result = check(operator, shared / "subjects" / subject, only, **settings)
        assert result.verdict == "fail"
        return [finding for finding in result.findings if finding.severity == "error"]

    return find


def test_softmax_gives_nan_on_a_masked_row(errors_in):
    findings = errors_in("softmax_lse", "attention_utils.py:softmax")
    assert any("is nan" in f.message and "N=1 M=1 values.x=masked_rows" in f.case_summary for f in findings)


def test_unshifted_softmax_overflows(errors_in):
    assert any("lse[0, 0] is inf" in f.message for f in errors_in("softmax_lse", "adapters.py:softmax_unshifted"))


@pytest.mark.sweep
def test_gather_ignores_strides_and_overflows(errors_in):
    findings = errors_in("gather", "test_gather.py:triton_gather")
    for tensor in ("table", "indices"):
        assert any(f"strides.{tensor}" in finding.case_summary for finding in findings)
    assert any(f.kind == "offset-overflow" and f.location.endswith("test_gather.py:80") for f in findings)


@pytest.mark.ascend_front_end
@pytest.mark.sweep
def test_reverse_is_out_of_bounds(errors_in):
    findings = errors_in("reverse_by_length", "adapters.py:reverse_by_length")
    assert any(f.kind == "out-of-bounds" and "test_if_tensor.py:" in f.location for f in findings)


@pytest.mark.sweep
def test_the_mask_operators_fail(errors_in):
    """In one test, since they share one build."""
    for operator in ("coarsen_mask", "select_mask", "mask_block"):
        findings = errors_in(operator, f"adapters.py:{operator}")
        assert any("strides.mask" in finding.case_summary for finding in findings)
    (overflow,) = errors_in("mask_block", "adapters.py:mask_block", "C=R strides=contiguous", exit_first=True)
    assert overflow.case["axes"]["R"] > 131_072
    assert "exception" in {finding.kind for finding in errors_in("search_order", "adapters.py:search_order")}


@pytest.mark.ascend_front_end
def test_the_pointer_test_passes_and_the_reverse_test_fails(shared, tmp_path):
    options = ["--npu-sim", "-p", "no:cacheprovider", shared / "subjects/test_if_tensor.py"]
    done = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert "out-of-bounds (simulated)" in done.stdout
    assert "1 failed, 1 passed" in done.stdout
