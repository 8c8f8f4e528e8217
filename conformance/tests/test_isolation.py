import contextlib
import re
import tempfile
from pathlib import Path

from ascend_conformance._engine.check import open_sandbox, space_of
from ascend_conformance._model.case import Case
from ascend_conformance._model.plan import Job, Settings
from ascend_conformance._sandbox.processes import ForkServer
from ascend_conformance._sandbox.protocol import Request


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


def in_meddling(check, operator, implementation, **settings):
    settings = {"cases": 3} | settings
    return check(f"meddling.py:{operator}", f"meddling.py:{implementation}", ["strides=contiguous"], **settings)


def one_case(operator):
    axes = {"dtype": "float32", "N": 2, "values.x": "normal", "strides.x": "contiguous", "out": "none"}
    return Case(operator=operator, axes=axes)


def test_a_forked_process_ends_with_the_call_however_it_ends(check):
    result = in_meddling(check, "twice", "forking")
    assert (result.verdict, result.findings) == ("pass", [])


def test_a_forked_process_does_not_answer_for_its_parent(check):
    assert in_meddling(check, "twice", "forking_and_wrong", exit_first=True).findings[0].kind == "wrong-value"


def test_endless_printing_is_a_hang_at_its_line(check, source_at):
    finding = in_meddling(check, "twice", "loud_and_endless", timeout=0.1, exit_first=True).findings[0]
    assert finding.kind == "hang"
    assert source_at(finding.location).strip().startswith(("os.write", "while True"))


def test_output_takes_no_room_and_its_end_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    file = Path(__file__).with_name("implementations") / "meddling.py"
    job = Job("twice", f"{file}:loud_then_aborting", declaration=f"{file}:twice")
    with ForkServer() as server, contextlib.closing(open_sandbox(job, Settings(), server)) as child:
        case = space_of(job, child.load()).closest_valid_case({})
        (observation,) = child.run(Request(case)).observations
        assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 100_000
    assert observation.message.endswith("SIGABRT, after printing: from a subprocess from native code")
    assert child.load_seconds > 0


def test_a_crash_in_the_reference_is_not_the_implementations(check):
    result = in_meddling(check, "crashing_reference", "right", case=one_case("crashing_reference"))
    assert (result.verdict, result.findings) == ("inconclusive", [])
    assert re.search(r"SIGSEGV at .*meddling.py:\d+ while the suite or the reference", result.reason)


def test_damage_that_shows_after_the_call_is_no_pass(check):
    result = in_meddling(check, "twice", "crashing_later", case=one_case("twice"))
    assert result.verdict == "inconclusive"
    assert "unless the implementation damaged memory" in result.reason
