def test_a_segfault_is_shrunk_to_its_threshold(check, source_at):
    finding = check("reverse_by_length", "in_torch.py:reverse_segfaulting", cases=30).findings[0]
    assert (finding.kind, finding.case_summary) == ("crash", "dtype=float32 B=1 S=1 D=5")
    assert "SIGSEGV" in finding.message
    assert "string_at" in source_at(finding.location)


def test_an_abort_does_not_hide_a_wrong_value(check):
    findings = check("reverse_by_length", "in_torch.py:reverse_aborting").findings
    assert {finding.kind for finding in findings if finding.severity == "error"} == {"crash", "wrong-value"}


def test_a_hang_is_a_finding_and_the_run_goes_on(check):
    result = check("reverse_by_length", "in_torch.py:reverse_hanging", timeout=0.3)
    assert (result.findings[0].kind, result.cases) == ("hang", 60)
    assert result.findings[0].case["axes"]["B"] < 65_539
