"""The suite gives an implementation tensors on the simulated device."""


def run(check, name, **settings):
    return check("softmax_lse", f"devices.py:{name}", ["strides=contiguous N=1..64"], cases=5, **settings)


def test_the_branch_for_the_npu_is_the_one_that_is_judged(check):
    assert run(check, "wrong_on_the_npu", exit_first=True).findings[0].kind == "wrong-value"


def test_an_implementation_for_the_cpu_alone_still_passes_and_the_report_says_so(check):
    result = run(check, "only_on_the_cpu", strict=True)
    assert result.verdict == "pass"
    assert any("it was given CPU tensors" in entry for entry in result.not_checked)


def test_mixed_devices_are_a_warning_only_beside_a_kernel(check, source_at):
    plain = run(check, "mixed_without_a_kernel", strict=True)
    assert plain.verdict == "pass", plain.findings
    assert any("mixes CPU and npu tensors" in entry for entry in plain.not_checked)
    (finding,) = run(check, "mixed_with_a_kernel", compiles=False).findings
    assert (finding.kind, finding.severity) == ("wrong-device", "warning")
    assert "torch.ones(" in source_at(finding.location)
