"""Python processes that are started during a simulation."""

import os
import subprocess
import sys

import pytest

import ascend_sim

pytestmark = pytest.mark.slow

_SCRIPT = """
import contextlib
import multiprocessing
import os

import triton
import triton.language as tl
import torch
import torch_npu


@triton.jit
def fill(out):
    tl.store(out + tl.arange(0, 8), 1.0)


def in_the_grandchild():
    with contextlib.suppress(Exception):
        fill[(1,)](torch.zeros(4, device="npu"))
    torch.npu.utilization()


if __name__ == "__main__":
    out = torch.zeros(8, device="npu")
    fill[(1,)](out)
    print(torch.npu.get_device_name(), out.sum().item())
    del os.environ["PYTHONPATH"]
    process = multiprocessing.get_context("spawn").Process(target=in_the_grandchild)
    process.start()
    process.join()
"""


def run_python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def test_what_children_and_grandchildren_do_reaches_every_record(tmp_path):
    script = tmp_path / "child.py"
    script.write_text(_SCRIPT)
    options = ascend_sim.Options(soc="Ascend910B2", compile_kernels=False)
    with ascend_sim.simulate() as outer, ascend_sim.Simulation(options) as inner:
        printed = run_python(script, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert printed.split() == ["Ascend910B2", "8.0"]
    for simulation in (inner, outer):
        [finding] = simulation.findings
        assert (finding.kind, finding.location) == ("out-of-bounds", (str(script), 14))
        [gap] = simulation.capture.unsupported
        assert "torch.npu.utilization" in gap.reason
        assert simulation.launches == 2
        assert finding.location in simulation.coverage.lines_run()


def test_a_child_that_does_not_use_torch_starts_as_usual(simulation, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('own')")
    code = "import sys; print('torch' in sys.modules)"
    assert run_python("-c", code, env={"PYTHONPATH": tmp_path}).split() == ["own", "False"]


def test_a_child_can_be_left_out(simulation):
    code = "import importlib.util; print(importlib.util.find_spec('tbe') is not None)"
    assert run_python("-c", code).strip() == "True"
    assert run_python("-c", code, env=os.environ | {"ASCEND_SIM_PARENT": ""}).strip() == "False"


def test_the_environment_is_put_back():
    before = dict(os.environ)
    with ascend_sim.simulate():
        assert "ASCEND_SIM_PARENT" in os.environ
    assert os.environ == before
