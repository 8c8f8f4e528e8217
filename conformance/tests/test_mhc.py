"""The mHC operators catch planted faults, and pass plain torch."""

import pytest

FAULTS = {
    "mhc_pre": ["one_alpha", "gamma_in_the_norm", "eps_outside", "eps_in_post", "transposed_res", "half_accumulator"],
    "mhc_pre_backward": ["one_alpha", "gamma_in_the_norm", "eps_kept", "no_x_post", "dropping_a_tail"],
}


@pytest.mark.parametrize(
    ("operator", "suffix", "warnings"),
    [
        ("mhc_pre", "", set()),
        ("mhc_pre_backward", "", set()),
        ("mhc_pre", "_with_half_operands", {"reduced-precision"}),
    ],
)
@pytest.mark.sweep(sample="mhc_pre--")
def test_plain_torch_passes(check, operator, suffix, warnings):
    result = check(operator, f"mhc_in_torch.py:{operator}{suffix}")
    assert (result.verdict, {finding.kind for finding in result.findings} - {"missing-refusal"}) == ("pass", warnings)


@pytest.mark.parametrize(
    ("operator", "fault"), [(operator, fault) for operator in FAULTS for fault in FAULTS[operator]]
)
@pytest.mark.sweep(sample="one_alpha|eps_outside|transposed|tail")
def test_the_edge_cases_find_a_fault(check, operator, fault):
    result = check(operator, f"mhc_in_torch.py:{operator}_with_{fault}", cases=1, exit_first=True)
    assert (result.verdict, result.findings[0].kind) == ("fail", "wrong-value")
