"""The law that a call does not depend on the options of an earlier one."""

import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._operators import OPERATORS

SCALE = "stale.py:scale"


def case_of(finding):
    return msgspec.convert(finding.case, Case)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("without_negate", "negate"),
        ("without_negate_of_the_last_call", "negate"),
        ("without_the_factors_value", "factor"),
    ],
)
def test_a_stale_cache_is_one_finding_that_replays(check, name, option):
    (finding,) = check(SCALE, f"stale.py:{name}", ["strides=contiguous"], cases=9).findings
    case = case_of(finding)
    assert finding.kind == "broken-law"
    assert list(case.earlier_changes) == [option]
    assert case.axes["N"] == case.earlier["N"] == 1
    assert f"after a call with {option}=" in finding.case_summary
    assert [each.kind for each in check(SCALE, f"stale.py:{name}", case=case).findings] == ["broken-law"]
    assert check(SCALE, "stale.py:whole_key", case=case).verdict == "pass"


def test_a_whole_key_passes_and_a_plain_fault_is_not_the_laws(check):
    passed = check(SCALE, "stale.py:whole_key", cases=9)
    assert (passed.verdict, passed.laws) == ("pass", {"other_options": 3})
    (finding,) = check(SCALE, "stale.py:never_negates", cases=9).findings
    assert finding.kind == "wrong-value"
    assert "earlier" not in finding.case


def test_another_fault_is_found_beside_a_stale_cache(check):
    findings = check(SCALE, "stale.py:stale_and_wrong_at_the_end", ["strides=contiguous"], cases=9).findings
    assert {each.kind: case_of(each).axes["N"] for each in findings} == {"broken-law": 1, "wrong-value": 33}


def test_a_size_that_is_an_argument_counts_as_an_option(check):
    (finding,) = check("lightning_indexer", "stale.py:indexer", exit_first=True).findings
    assert list(case_of(finding).earlier_changes) == ["top_k"]


@pytest.mark.sweep
def test_the_script_and_the_debugger_make_both_calls(command, tmp_path):
    shutil.copy(Path(__file__).with_name("implementations") / "stale.py", tmp_path)
    given = "--impl", "stale.py:without_negate"
    (finding,) = command("run", SCALE, *given, "-x", "-j1").checks[0]["findings"]
    done = subprocess.run([sys.executable, finding["script"]], cwd=tmp_path, capture_output=True, text=True)
    assert "but should be" in done.stderr
    (stored,) = tmp_path.glob("conformance-report/cases/*.json")
    assert command("replay", stored, "--operator", SCALE, *given, "--pdb").returncode == 1


def test_a_crash_of_the_second_call_breaks_the_law(check):
    (finding,) = check(SCALE, "stale.py:crashing", exit_first=True).findings
    assert finding.kind == "broken-law"
    assert "exited with code 3" in finding.message


def test_a_stored_case_is_valid_only_if_its_earlier_call_is():
    space = Space.of(OPERATORS["attention"], ["dtype=float16,float32"])
    case = space.closest_valid_case({})
    assert b"earlier" not in msgspec.json.encode(case)
    assert msgspec.structs.replace(case, earlier=case.axes | {"dtype": "float16"}) in space
    assert msgspec.structs.replace(case, earlier=case.axes | {"dtype": "bfloat16"}) not in space
