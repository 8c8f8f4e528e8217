"""Faults from public bug reports, written by models that had not seen the generators.

Each file names its OPERATOR, and the KINDS of finding that its first failing case must show.
benchmarks/blind_faults.py runs them on three seeds, and their twins in full.
"""

import ast
import re
from pathlib import Path

import msgspec
import pytest

from ascend_conformance._model.case import Case

FAULTS = sorted(Path(__file__).with_name("blind").rglob("[!_]*.py"))


def constant_in(path, name):
    """Reads a constant without importing the file, which needs Triton."""
    (literal,) = re.findall(rf"(?m)^{name} = (.*)$", path.read_text(encoding="utf-8"))
    return ast.literal_eval(literal)


@pytest.mark.ascend_front_end
@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
@pytest.mark.sweep(sample="gather|mask_|merge_attention|bias_batch|tables_rounded|not_shift|_short$")
def test_the_fault_is_caught_on_a_case_that_its_twin_passes(check, path):
    operator = constant_in(path, "OPERATOR")
    settings = {"strict": True, "exit_first": True, "compiles": False}
    result = check(operator, f"{path}:faulty", cases=300, **settings)
    assert result.verdict == "fail"
    assert {finding.kind for finding in result.findings} == set(constant_in(path, "KINDS"))
    finding = result.findings[0]
    twin = check(operator, f"{path}:correct", case=msgspec.convert(finding.case, Case), **settings)
    assert (twin.verdict, twin.findings) == ("pass", [])
