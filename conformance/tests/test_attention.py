"""A quick run catches each kind of fault that needs no device, and is quiet on the correct twins."""

from pathlib import Path

import pytest

from ascend_conformance._generation.space import Space
from ascend_conformance._operators import OPERATORS

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/flash_attention.py"
WITH_KEYS = ["attention", "attention_backward", "paged_attention", "varlen_attention"]
ATTENTION = [*WITH_KEYS, "merge_attention"]


def kinds(result, severity="error"):
    return {finding.kind for finding in result.findings if finding.severity == severity} - {"missing-refusal"}


@pytest.mark.parametrize("operator", ATTENTION)
@pytest.mark.sweep(sample="^attention$|merge")
def test_tiled_torch_passes_within_the_tight_bound(check, operator):
    result = check(operator, f"attention_in_torch.py:{operator}", cases=150)
    assert (result.verdict, kinds(result, "warning") - {"unstable-bits"}) == ("pass", set())
    assert 0.1 < result.bound_used < 1
    assert 0.1 < max(ratio for row in result.precision for ratio in (row.mere, row.rmse)) < 1.5


@pytest.mark.parametrize(
    ("operator", "fault"),
    [
        *((name, "nan_rows") for name in ATTENTION),
        *((name, "half_accumulator") for name in ATTENTION),
        ("varlen_attention", "skipping_empty_requests"),
        ("attention", "dropping_a_tail"),
        ("attention_backward", "dropping_a_tail"),
        ("paged_attention", "whole_pages"),
        ("merge_attention", "weighing_nan"),
        *((name, fault) for name in WITH_KEYS for fault in ("leaky", "short_window", "aligned_top_left")),
        ("attention", "base_2"),
        ("attention", "ignoring_strides"),
        ("attention_backward", "unit_stride_gradient"),
        ("paged_attention", "narrow_offsets"),
        ("paged_attention", "page_0_as_padding"),
        ("paged_attention", "heeding_spare_entries"),
        *((name, "interleaved") for name in WITH_KEYS),
        ("attention_backward", "one_head_of_a_group"),
        ("attention_backward", "no_slope"),
        ("attention", "finite_fill"),
        ("merge_attention", "unshifted"),
    ],
)
@pytest.mark.sweep(sample="^attention-|merge")
def test_a_wrong_result_shows_even_in_bf16(check, operator, fault):
    implementation = f"attention_in_torch.py:{operator}_with_{fault}"
    result = check(operator, implementation, ["dtype=bfloat16"], cases=300, exit_first=True)
    assert result.verdict == "fail"
    assert kinds(result)
    assert kinds(result) <= {"wrong-value", "unwritten-result"}


@pytest.mark.sweep
def test_a_law_does_not_report_a_known_fault_again(check):
    result = check("paged_attention", "attention_in_torch.py:paged_attention_with_whole_pages", ["B=0..9"])
    (finding,) = (finding for finding in result.findings if finding.severity == "error")
    assert "values.unused=nan" in finding.case_summary
    assert any(text.startswith("broken-law") for text in finding.also)


@pytest.mark.parametrize(
    ("law", "fault", "kind"),
    [
        ("split", "few_keys", "broken-law"),
        ("alone", "one_request", "broken-law"),
        ("repeat", "drifting", "unstable-bits"),
        ("unused", "touching_hidden_keys", "broken-law"),
    ],
)
def test_each_law_shows_what_the_first_call_does_not(check, law, fault, kind):
    implementation = f"attention_in_torch.py:attention_with_{fault}"
    is_warning = kind == "unstable-bits"
    result = check("attention", implementation, [f"law={law}"], strict=is_warning, exit_first=True)
    (finding,) = (finding for finding in result.findings if is_warning or finding.severity == "error")
    assert (finding.kind, finding.case["axes"]["law"]) == (kind, law)


def test_splitting_keys_keeps_each_start_within_its_length():
    operator = OPERATORS["paged_attention"]
    case = Space.of(operator).closest_valid_case({"B": 9, "Skv": 40, "kv_start": "all", "law": "split"})
    _, follow_up = operator.law_and_follow_up(case, operator.arguments(case))
    assert len(follow_up.calls) == 2
    for call in follow_up.calls:
        assert (call["kv_start"] <= call["kv_lengths"]).all()


def test_options_that_need_each_other_go_together(check):
    result = check("attention", "attention_in_torch.py:attention_without_heads", cases=1)
    assert result.verdict == "pass"
    assert "Rename `is_causal` to test `causal`" in result.notes[0]
    assert "`layout` needs `heads` too" in result.notes[0]


def test_results_that_share_a_workspace_break_a_law(check):
    assert kinds(check("attention", "attention_in_torch.py:attention_with_shared_workspace")) == {"broken-law"}


@pytest.mark.parametrize(
    ("operator", "fault", "kind"),
    [
        ("attention", "rounding_scores", "reduced-precision"),
        ("attention", "rounding_q", "reduced-precision"),
        ("attention_backward", "rounding_scores", "reduced-precision"),
        ("paged_attention", "rounding_q", "reduced-precision"),
        ("attention", "batch_dependent", "unstable-bits"),
        ("paged_attention", "reading_freed_keys", "broken-law"),
    ],
)
@pytest.mark.sweep(sample="^attention-rounding_q")
def test_lesser_faults_pass_with_a_warning(check, operator, fault, kind):
    result = check(operator, f"attention_in_torch.py:{operator}_with_{fault}", cases=100)
    assert result.verdict == "pass"
    assert kind in kinds(result, "warning")


@pytest.mark.parametrize(("operator", "name"), [("attention", "cpu"), ("attention_backward", "cpu_backward")])
@pytest.mark.sweep(sample="cpu$")
def test_pytorchs_flash_attention_passes(check, operator, name):
    result = check(operator, f"{ROOT}/benchmarks/pytorch_attention.py:{name}")
    assert (result.verdict, kinds(result, "warning")) == ("pass", set())


def test_the_triton_twin_passes(check):
    result = check("attention", "attention_in_triton.py:attention", ["B=0..9"])
    assert (result.verdict, kinds(result, "warning")) == ("pass", set())


@pytest.mark.parametrize(
    ("fault", "kind", "line"),
    [
        ("unmasked_values", "out-of-bounds", "value = tl.load"),
        ("narrow_offsets", "offset-overflow", "batch * k_batch"),
        ("shared_lse", "race", "tl.store(lse"),
        ("a_program_for_each_tile", "grid-limit", "_flash[grid]"),
        pytest.param("huge_tiles", "on-chip-overflow", "def _flash", marks=pytest.mark.ascend_compiler),
    ],
)
def test_the_edge_cases_reach_the_simulators_checks(check, source_at, fault, kind, line):
    result = check("attention", f"attention_in_triton.py:attention_with_{fault}", cases=1, exit_first=True)
    finding = result.findings[0]
    assert finding.kind == kind
    assert line in source_at(finding.location)


@pytest.mark.sweep
def test_the_example_passes_and_says_what_was_left_out(check):
    result = check("attention", f"{EXAMPLE}:attention", strict=True)
    assert result.verdict == "pass"
    assert result.reached["Dv"] == result.reached["D"], "a size that the domain rules out is not listed as missed"
    assert any("without `align`" in note for note in result.notes)
    assert {"lse: it is not returned", "the law `split`: the domain limits Skv"} <= set(result.not_checked)


@pytest.mark.sweep
def test_the_example_fails_without_its_diagonal(check, tmp_path):
    (tmp_path / "flash.py").write_text(EXAMPLE.read_text().replace("<= rows", "< rows"))
    (finding,) = check("attention", f"{tmp_path}/flash.py:attention", cases=20).findings
    assert finding.case_summary == "dtype=float16 Hkv=1 Hq=1 D=32 Dv=32 causal=True B=1 Sq=1 Skv=1"
