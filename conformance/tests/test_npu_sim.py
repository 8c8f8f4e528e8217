"""`pytest --npu-sim` on a project that knows nothing of this one."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

import ascend_sim
from ascend_conformance._options import DEFAULT_SOC

pytestmark = pytest.mark.slow

PROJECT = """
import pytest
import torch
import torch_npu
import triton
import triton.language as tl

CORES = triton.runtime.driver.active.utils.get_device_properties(torch.npu.current_device())["num_vectorcore"]

@triton.jit
def double(x, out, count):
    lanes = tl.arange(0, 8)
    if count == 99:
        tl.store(out, 0)
    tl.store(out + lanes, 2 * tl.load(x + lanes, lanes < count), lanes < count)

def doubled(x, extra=0):
    out = torch.empty(len(x), device="npu")
    double[(1,)](x.contiguous(), out, len(x) + extra)
    torch.npu.synchronize()
    return out

class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x, extra):
        context.extra = extra
        return doubled(x)

    @staticmethod
    def backward(context, grad):
        return doubled(grad, context.extra), None

@pytest.mark.parametrize("extra", [0, 1])
def test_backward(extra):
    x = torch.ones(5).npu().requires_grad_()
    Double.apply(x, extra).sum().backward()
    assert (x.grad.cpu().tolist(), CORES) == ([2] * 5, 40)

def test_swallowing():
    try:
        doubled(torch.ones(5).npu(), 1)
    except Exception:
        pass

def test_vendor_operator():
    torch_npu.npu_moe_distribute_dispatch(None, None)
"""


def run_pytest(folder, source, *arguments):
    (folder / "test_project.py").write_text(source)
    line = [sys.executable, "-m", "pytest", "--junitxml=out.xml", *arguments]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True)
    cases = ElementTree.parse(folder / "out.xml").iter("testcase")
    return done, {case.get("name"): next((child.tag for child in case), "passed") for case in cases}


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.sweep(sample="2")
def test_a_finding_fails_the_test_that_caused_it(tmp_path, workers):
    done, outcomes = run_pytest(tmp_path, PROJECT, "--npu-sim", "-n", workers)
    assert outcomes == {
        "test_backward[0]": "passed",
        "test_backward[1]": "failure",
        "test_swallowing": "failure",
        "test_vendor_operator": "skipped",
    }
    assert "out-of-bounds (simulated)" in done.stdout
    assert f"kernel lines that never ran: {tmp_path}/test_project.py:14\n" in done.stdout


def test_an_inconclusive_test_is_no_success(tmp_path):
    assert run_pytest(tmp_path, PROJECT, "--npu-sim", "-k", "vendor")[0].returncode == 2


def test_the_default_chip_is_the_simulators():
    assert ascend_sim.Options().soc == DEFAULT_SOC


def test_without_the_flag_nothing_heavy_is_imported(tmp_path):
    source = """
import sys

def test_modules():
    assert "ascend_conformance._pytest.plugin" in sys.modules
    assert not {"torch", "torch_npu", "triton", "ascend_sim"} & sys.modules.keys()
"""
    assert run_pytest(tmp_path, source)[1] == {"test_modules": "passed"}


@pytest.mark.ascend_front_end
def test_a_compile_error_fails_only_a_test_that_does_not_expect_it(tmp_path):
    (tmp_path / "test_refused.py").write_text(
        "import pytest, triton, triton.language as tl\n"
        "@triton.jit\n"
        "def kernel():\n"
        "    tl.arange(4, 2)\n"
        "def test_unexpected():\n"
        "    kernel[(1,)]()\n"
        "def test_expected():\n"
        "    with pytest.raises(triton.CompilationError, match='greater than the start'):\n"
        "        kernel[(1,)]()\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "--npu-sim"], cwd=tmp_path, capture_output=True, text=True)
    assert "::test_unexpected - compile-error" in done.stdout
    assert "1 failed, 1 passed" in done.stdout


def test_a_project_that_takes_warnings_as_errors(tmp_path):
    done, outcomes = run_pytest(tmp_path, PROJECT, "--npu-sim", "-W", "error", "-k", "test_backward")
    assert outcomes == {"test_backward[0]": "passed", "test_backward[1]": "failure"}, done.stdout + done.stderr
