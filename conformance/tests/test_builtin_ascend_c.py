"""The project's Ascend C operators pass the suite, which finds faults that are planted in them."""

import shutil
from pathlib import Path

import pytest

from ascend_conformance._config.project import find_project
from ascend_conformance._model.plan import Settings
from ascend_conformance._planning import make_jobs
from ascend_kernels import ascendc
from ascend_kernels.ascendc._project import sources
from ascend_sim._ascendc.compiling.compiler import MISSING_COMPILER, find_compiler

needs_a_compiler = pytest.mark.skipif(find_compiler() is None, reason=MISSING_COMPILER)

# For each operator: a file, its text, the faulty text, a domain that shows the fault, and the kind of finding.
FAULTS = {
    "attention": (
        "op_kernel/attention_cube.h",
        "AscendC::CrossCoreWaitFlag(kWeightsAreReady);",
        "",
        "dtype=float16",
        "race",
    ),
    "reverse_by_length": (
        "op_kernel/conformance_reverse_by_length.cpp",
        "sequence * tiling.sequence_stride",
        "sequence * tiling.steps * tiling.step_stride",
        "",
        "out-of-bounds",
    ),
    "softmax_lse": (
        "op_host/tiling.h",
        "kTileElements / RoundUp(matrix.tile_columns, kRowAlignment)",
        "2 * kTileElements / RoundUp(matrix.tile_columns, kRowAlignment)",
        "dtype=float16",
        "out-of-bounds",
    ),
}
ON_A_COPY = """
from pathlib import Path

from ascend_kernels.ascendc import *
from ascend_kernels.ascendc import _project

_project.sources = lambda: Path(__file__).with_name("operators")
"""
WITHOUT_A_COMPILER = """
from ascend_sim._ascendc.compiling import compiler

compiler.find_compiler = lambda: None
"""


@needs_a_compiler
@pytest.mark.parametrize(
    "operators",
    [
        ["gather", "reverse_by_length"],
        ["softmax_lse"],
        ["merge_attention", "attention"],
        ["mhc_pre", "mhc_pre_backward"],
    ],
    ids="+".join,
)
def test_the_quick_profile_passes_strictly_with_every_line_run(check, operators):
    # A case of mHC costs several of the others, so it gets its edge cases and fewer drawn ones.
    cases = 100 if "mhc_pre" in operators else Settings().cases
    results = [check(name, f"ascend_kernels.ascendc:{name}", cases=cases, strict=True) for name in operators]
    for result in results:
        assert (result.verdict, result.findings, result.declined) == ("pass", [], {})
        assert result.cases >= cases
        assert result.cases_without_launch < 10
        # Each operator uses only a part of the arithmetic on tiles.
        assert [line for line in result.lines_never_run if "/tile.h:" not in line] == []


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """A module like `ascend_kernels.ascendc`, on a copy of the sources that has all the faults."""
    folder = tmp_path_factory.mktemp("faulty")
    copy = shutil.copytree(sources(), folder / "operators", ignore=shutil.ignore_patterns("mhc.cpp"))
    for file, right, wrong, *_ in FAULTS.values():
        text = (copy / file).read_text()
        assert text.count(right) == 1
        (copy / file).write_text(text.replace(right, wrong))
    (folder / "faulty.py").write_text(ON_A_COPY)
    return folder / "faulty.py"


@needs_a_compiler
@pytest.mark.parametrize("operator", FAULTS)
@pytest.mark.sweep(sample="attention|softmax")
def test_a_planted_fault_is_found(check, faulty, operator):
    *_, domain, kind = FAULTS[operator]
    result = check(operator, f"{faulty}:{operator}", domain.split(), cases=Settings().cases, exit_first=True)
    assert (result.verdict, result.findings[0].kind) == ("fail", kind)


def implementations(operators, only=(), target="sim"):
    return [job.implementation for job in make_jobs(operators, [], only, find_project(Path()), target)]


def test_a_bare_run_has_them_beside_the_triton_kernels():
    for target in ("sim", "npu"):
        planned = implementations([], target=target)
        for name in ascendc.__all__:
            assert {f"ascend_kernels:{name}", f"ascend_kernels.ascendc:{name}"} <= set(planned)
    assert implementations(["gather"], target="cuda") == ["ascend_kernels:gather"]


@pytest.mark.parametrize(
    ("clause", "is_planned"), [("dtype=float32,float16", True), ("dtype=float32", False), ("softcap=30", False)]
)
def test_one_is_left_out_if_the_domain_has_no_case_for_it(clause, is_planned):
    planned = implementations(["attention"], [clause])
    assert planned == ["ascend_kernels:attention"] + ["ascend_kernels.ascendc:attention"] * is_planned


def test_without_a_compiler_they_are_not_run_and_the_rest_is(command, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_A_COMPILER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    done = command("run", "gather", "--cases", 2, "-j1")
    assert (done.returncode, [check["verdict"] for check in done.checks]) == (0, ["pass", "not_run"])
    assert MISSING_COMPILER in " ".join(done.stdout.split())
