"""Faults from public bug reports, written by models that had not seen the generators.

benchmarks/blind_faults.py runs them on three seeds, and their twins in full.
"""

import re
from pathlib import Path

import msgspec
import pytest

from ascend_conformance._model.case import Case


@pytest.mark.ascend_front_end
@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("blind").glob("*.py")), ids=lambda path: path.stem)
def test_the_fault_is_caught_on_a_case_that_its_twin_passes(check, path):
    operator = re.findall(r'OPERATOR = "(\w+)"', path.read_text(encoding="utf-8"))[0]
    settings = {"strict": True, "exit_first": True, "compiles": False}
    finding = check(operator, f"{path}:faulty", cases=300, **settings).findings[0]
    assert finding.kind != "missing-refusal"
    twin = check(operator, f"{path}:correct", case=msgspec.convert(finding.case, Case), **settings)
    assert (twin.verdict, twin.findings) == ("pass", [])
