"""The real messages still have the words by which `diff` decides whether a bug is fixed."""

import ast
from pathlib import Path

import pytest
import torch

import ascend_sim
from ascend_conformance._errors import CannotJudge
from ascend_conformance._oracle.tracing.bounds import derive_bounds
from ascend_conformance._oracle.tracing.sampler import DEPENDS_ON_A_TIE
from ascend_reports._phrases import is_about_on_chip_memory, is_count_of_cases, is_declined_by_reference, omitted_result

DECLINING_REFERENCE = """
from ascend_conformance import operator

@operator(inputs={"x": "N"})
def double(x):
    if x.numel() % 2:
        raise NotImplementedError("odd sizes")
    return x * 2

def add(x):
    return x + x
"""


def test_a_result_that_is_never_returned(check):
    gaps = check("softmax_lse", "in_torch.py:softmax_into", cases=1).not_checked
    assert [omitted_result(gap) for gap in gaps if omitted_result(gap)] == ["lse"]


def test_edge_cases_that_there_was_no_time_for(check):
    gaps = check("softmax_lse", "daily.py:right", seconds=0.001, cases=10**12).not_checked
    assert any(map(is_count_of_cases, gaps))


def test_on_chip_memory_that_was_not_planned(check):
    only = ["dtype=float32 N=1..9 M=1..9 rank=2"]
    gaps = check("softmax_lse", "ascend_kernels:softmax_lse", only, cases=1, compiles=False).not_checked
    assert any(map(is_about_on_chip_memory, gaps))


def test_the_other_gaps_that_ascends_tools_leave():
    """Reads these from the source, since they need a compiler that fails or runs out of time."""
    openings = []
    for path in Path(ascend_sim.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.keyword) and node.arg == "not_checked":
                first = node.value.values[0] if isinstance(node.value, ast.JoinedStr) else node.value
                if isinstance(first, ast.Constant):
                    openings.append(first.value)
    # The only other gap is "whether KERNEL compiles".
    assert {opening for opening in openings if not is_about_on_chip_memory(opening)} == {"whether "}


def test_a_case_that_the_reference_declines(check, tmp_path):
    file = tmp_path / "declining.py"
    file.write_text(DECLINING_REFERENCE)
    declined = check(f"{file}:double", f"{file}:add", ["N=1..8"], cases=8).declined
    (reason,) = [reason for reason in declined if "odd sizes" in reason]
    assert is_declined_by_reference(reason)


def test_a_case_that_has_no_error_bound():
    assert is_declined_by_reference(DEPENDS_ON_A_TIE)
    with pytest.raises(CannotJudge) as raised:
        derive_bounds(lambda: {"out": sum(torch.ones(20_000))}, torch.float32)
    assert is_declined_by_reference(str(raised.value))


def test_a_case_that_the_implementation_declines_is_not_taken_for_the_references():
    assert not is_declined_by_reference("unlike the reference, this kernel takes no odd sizes")
