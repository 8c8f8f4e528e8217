"""The mask operators catch planted faults, in torch and in a C++ extension."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/pybind11_extension"


@pytest.mark.parametrize("operator", ["select_mask", "mask_block", "search_order"])
def test_the_references_pass(check, operator):
    result = check(operator, f"ascend_references:{operator}", strict=True)
    assert (result.verdict, result.findings) == ("pass", [])


@pytest.mark.parametrize(
    ("operator", "name", "kind", "said"),
    [
        ("select_mask", "select_sorting", "wrong-value", "but should be"),
        ("mask_block", "block_of_a_square", "wrong-shape", "should have"),
        ("mask_block", "block_with_narrow_offsets", "wrong-value", "but should be"),
        ("search_order", "order_unchanged", "wrong-value", "no better on shuffled documents"),
        ("search_order", "order_unscored", "wrong-value", "worse than the identity"),
        ("search_order", "order_losing_a_token", "wrong-value", "not a permutation"),
    ],
)
def test_a_fault_is_found(check, operator, name, kind, said):
    result = check(operator, f"in_torch.py:{name}", exit_first=True, cases=300)
    assert result.verdict == "fail"
    assert result.findings[0].kind == kind
    assert said in result.findings[0].message


def test_an_orders_score_stands_beside_the_identitys(command, tmp_path):
    done = command("run", "search_order", "--cases", 30)
    (score,) = (s for s in done.checks[0]["scores"] if s["name"] == "task density on shuffled documents")
    assert score["mean"] < 0.67 * score["identity"]
    assert f"{score['identity']:.3g} (mean of" in (tmp_path / "conformance-report/index.html").read_text()


@pytest.mark.parametrize(
    ("change", "kinds"),
    [("block < splits * splits", []), ("block <= splits * splits", ["out-of-bounds"])],
)
@pytest.mark.sweep(sample="<=")
def test_the_example_extension(check, tmp_path, change, kinds):
    folder = shutil.copytree(EXAMPLE, tmp_path / "example")
    (folder / "my_masks.cpp").write_text(
        (EXAMPLE / "my_masks.cpp").read_text().replace("block < splits * splits", change)
    )
    (build,) = (line for line in (folder / "adapter.py").read_text().splitlines() if "c++ " in line)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # pybind11 quotes a folder with a space in its name, which only eval undoes.
    subprocess.run(f"eval {build}", shell=True, check=True, cwd=folder, env=os.environ | {"PATH": path})
    result = check("coarsen_mask", f"{folder}/adapter.py:coarsen_mask")
    assert (result.verdict, [finding.kind for finding in result.findings]) == ("fail" if kinds else "pass", kinds)
