"""Ascend C kernels under the suite's commands. The simulator's own tests cover each check."""

from pathlib import Path

import pytest

from ascend_sim import SetupError
from ascend_sim.internal import require_compiler

EXAMPLE = Path(__file__).parents[2] / "examples/ascend_c/scale.py"
TABLE = '[[tool.ascend-conformance.ascendc]]\nmodule = "native"\nsources = ["native.cpp"]\n'
CRASHING = """
import torch
from ascend_sim import ascendc

kernels = ascendc.load(__file__.replace(".py", ".cpp"))

def scale(x, factor=0.5):
    kernels.check[1](len(x))
    return x * factor
"""


@pytest.fixture(autouse=True)
def _needs_a_compiler():
    try:
        require_compiler()
    except SetupError as error:
        pytest.skip(str(error))


def test_the_planted_race_is_shrunk_and_replays(command, tmp_path, source_at):
    done = command("run", f"{EXAMPLE}:scale", "--impl", f"{EXAMPLE}:racy", "--cases", 10, "--only", "N=1..999")
    (finding,) = done.checks[0]["findings"]
    assert (done.returncode, finding["kind"], finding["case"]["axes"]["N"]) == (1, "pipe-race", 129)
    assert "DataCopyPad(tile," in source_at(finding["location"])
    assert "MTE3_MTE2" in finding["message"]
    page = (tmp_path / "conformance-report/index.html").read_text()
    assert "missing: SetFlag&lt;HardEvent::MTE3_MTE2&gt;" in page
    assert "DataCopyPad(tile," in page.partition("Kernel source")[2]
    (case,) = (tmp_path / "conformance-report/cases").glob("*.json")
    assert command("replay", case, "--operator", f"{EXAMPLE}:scale", "--impl", f"{EXAMPLE}:fixed").returncode == 0


def test_a_crash_in_a_kernel_is_a_finding_and_the_check_goes_on(check, tmp_path):
    (tmp_path / "crashing.py").write_text(CRASHING)
    (tmp_path / "crashing.cpp").write_text("__global__ void check(int n) {\n  if (n == 1) __builtin_trap();\n}\n")
    result = check(f"{EXAMPLE}:scale", f"{tmp_path}/crashing.py:scale", ["N=1..9"], cases=12)
    assert [(each.kind, each.location) for each in result.findings] == [("crash", f"{tmp_path}/crashing.cpp:2")]
    assert result.cases >= 12


@pytest.mark.parametrize(
    ("source", "verdict", "reason"),
    [
        ('#include "hccl/hccl.h"', "inconclusive", "native.cpp:1: the simulator does not have the header"),
        ("int length = lenght;", "not_run", "error: use of undeclared identifier 'lenght'"),
    ],
)
def test_a_declared_module_that_does_not_compile(check, tmp_path, source, verdict, reason):
    (tmp_path / "pyproject.toml").write_text(TABLE)
    (tmp_path / "native.cpp").write_text(f"{source}\nvoid PyInit_native();")
    (tmp_path / "adapter.py").write_text("from native import scale")
    result = check(f"{EXAMPLE}:scale", f"{tmp_path}/adapter.py:scale")
    assert result.verdict == verdict
    assert reason in result.reason
