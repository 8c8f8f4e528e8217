"""docs/findings.md has every kind of finding. Each of its examples shows its kind, and its fix shows none."""

import re
import runpy
import textwrap
import warnings
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

import ascend_sim
from ascend_conformance import Operator, assert_conforms
from ascend_reports.internal import KINDS
from ascend_sim import ascendc
from ascend_sim.internal import require_compiler

PAGE = (Path(__file__).parents[2] / "docs/findings.md").read_text(encoding="utf-8")

TRITON = """
import torch
import triton
import triton.language as tl

@triton.jit
def kernel(x, out, indices, table, n, stride):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    live = i < n
{body}

def main():
    x, out = torch.arange(200.0, device="npu"), torch.empty(200, device="npu")
    indices = torch.arange(200, dtype=torch.int32, device="npu")
    table = torch.empty(4, 2**30, dtype=torch.int8, device="npu")
    kernel[(4,)](x, out, indices, table, 200, 2**30)
"""
HOST = """
import torch
import triton
import triton.language as tl

@triton.jit
def fill(x, n):
    for i in range(tl.program_id(0), n, tl.num_programs(0)):
        tl.store(x + i, 1)

def main():
    x, empty = torch.ones(8, device="npu"), torch.ones(0, device="npu")
{body}
"""
ASCEND_C = """
extern "C" __global__ __aicore__ void {name}(GM_ADDR source, GM_ADDR target) {{
  GlobalTensor<float> x, out;
  x.SetGlobalBuffer((__gm__ float*)source);
  out.SetGlobalBuffer((__gm__ float*)target);
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(queue, 1, 512);
  pipe.InitBuffer(buffer, 512);
  LocalTensor<float> tile = buffer.Get<float>();
{body}
}}
"""


class Entry(NamedTuple):
    section: str
    kind: str
    text: str

    def code(self, is_fixed):
        """Gives its example as a function's body."""
        lines = re.search(r"```diff\n(.*?)```", self.text, re.DOTALL)[1].splitlines()
        kept = [line[1:] for line in lines if line[0] != ("-" if is_fixed else "+")]
        return textwrap.indent("\n".join(kept), "    ")

    def name(self, is_fixed):
        return self.kind.replace("-", "_") + ("_fixed" if is_fixed else "_faulty")


def read_entries():
    for section in PAGE.split("\n## ")[1:]:
        introduction, *entries = section.split("\n### ")
        for entry in entries:
            heading, _, text = entry.partition("\n\n")
            yield Entry(introduction.partition("\n")[0], heading.strip("`"), text)


ENTRIES = list(read_entries())


def examples_in(section):
    return [pytest.param(each, id=each.kind) for each in ENTRIES if each.section == section and "```diff" in each.text]


def test_it_has_every_kind_once_with_its_severity_an_example_and_a_fix():
    assert sorted(entry.kind for entry in ENTRIES) == sorted(KINDS)
    for entry in ENTRIES:
        assert entry.text.startswith(f"{KINDS[entry.kind].severity.capitalize()}. "), entry.kind
        assert re.search(r"\n(```diff\n|Example: ).*\nFix: ", entry.text, re.DOTALL), entry.kind


@pytest.fixture
def module_of(tmp_path):
    def load(name, source):
        (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
        return runpy.run_path(str(tmp_path / f"{name}.py"))

    return load


def kinds_found(action, compile_kernels=False):
    options = ascend_sim.Options(compile_kernels=compile_kernels, max_loop_steps=999)
    with warnings.catch_warnings(), ascend_sim.Simulation(options) as simulation:
        warnings.simplefilter("ignore")
        try:
            action()
        except ascend_sim.KernelFault as fault:
            return [fault.finding.kind]
    return [finding.kind for finding in (*simulation.findings, *simulation.capture.device_warnings)]


def triple(x):
    return x * 3


@pytest.mark.parametrize("entry", examples_in("Results and calls"))
def test_an_example_of_a_result(entry, module_of):
    def judge(is_fixed):
        module = module_of(entry.name(is_fixed), f"import torch\ndef main(x):\n{entry.code(is_fixed)}")
        assert_conforms(Operator(triple, {"x": "N"}), module["main"], {"x": torch.arange(1, 101).half()})

    judge(is_fixed=True)
    with pytest.raises(AssertionError, match=entry.kind):
        judge(is_fixed=False)


def assert_only_the_fault_is_found(entry, template, module_of, **options):
    for is_fixed in (False, True):
        module = module_of(entry.name(is_fixed), template.format(body=entry.code(is_fixed)))
        assert kinds_found(module["main"], **options) == ([] if is_fixed else [entry.kind])


@pytest.mark.parametrize("entry", examples_in("Triton kernels"))
def test_an_example_in_triton(entry, module_of):
    assert_only_the_fault_is_found(entry, TRITON, module_of)


@pytest.mark.parametrize("entry", examples_in("Ascend's compiler"))
@pytest.mark.ascend_compiler
@pytest.mark.sweep(sample="masked-lane")
def test_an_example_for_ascends_compiler(entry, module_of):
    assert_only_the_fault_is_found(entry, TRITON, module_of, compile_kernels=True)


@pytest.mark.parametrize("entry", examples_in("Host code"))
@pytest.mark.ascend_front_end
def test_an_example_of_host_code(entry, module_of):
    assert_only_the_fault_is_found(entry, HOST, module_of)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """Builds all the examples in Ascend C as one source, which is compiled once."""
    try:
        require_compiler()
    except ascend_sim.SetupError as error:
        pytest.skip(str(error))
    parts = ['#include "kernel_operator.h"\nusing namespace AscendC;']
    for example in examples_in("Ascend C kernels"):
        (entry,) = example.values
        parts += [ASCEND_C.format(name=entry.name(is_fixed), body=entry.code(is_fixed)) for is_fixed in (False, True)]
    source = tmp_path_factory.mktemp("findings") / "examples.cpp"
    source.write_text("".join(parts), encoding="utf-8")
    return ascendc.load(source)


@pytest.mark.parametrize("entry", examples_in("Ascend C kernels"))
@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.slow
def test_an_example_in_ascend_c(entry, is_fixed, kernels):
    def launch():
        getattr(kernels, entry.name(is_fixed))[2](torch.ones(64, device="npu"), torch.zeros(64, device="npu"))

    assert kinds_found(launch) == ([] if is_fixed else [entry.kind])
