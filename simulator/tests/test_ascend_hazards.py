"""What Ascend's lowering and compiler say of a kernel."""

import re
import warnings

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim
from ascend_sim import _simulation
from ascend_sim._ascend.compiler import Compiler, Plan

pytestmark = [pytest.mark.ascend_front_end, pytest.mark.filterwarnings("error::ascend_sim.KernelWarning")]


@pytest.fixture
def warning(simulation):
    def expect(kind, launch, *arguments):
        with warnings.catch_warnings(record=True) as emitted:
            warnings.simplefilter("always")
            launch(*arguments)
        assert [str(each.message).partition(":")[0] for each in emitted] == [kind]
        (finding,) = simulation.findings
        assert finding.severity == "warning"
        return finding

    return expect


@triton.jit
def lookup(table, indices, out, CLAMPS: tl.constexpr):
    index = tl.load(indices + tl.arange(0, 4))
    position = tl.maximum(index, 0) if CLAMPS else index
    tl.store(out + tl.arange(0, 4), tl.load(table + position, index >= 0, other=0))


def test_a_masked_off_lane_of_a_gather_is_read(warning, line_of):
    arguments = torch.arange(4.0), torch.tensor([3, -1, 1, 2], dtype=torch.int32), torch.empty(4)
    lookup[(1,)](*arguments, True)
    finding = warning("masked-lane-out-of-bounds", lookup[(1,)], *arguments, False)
    assert (finding.location, finding.index) == (line_of(lookup, "table +"), (-1,))
    assert arguments[2].tolist() == [3, 0, 1, 2]


@triton.jit
def own_lanes(out, AS_RANGE: tl.constexpr):
    lanes, own = tl.arange(0, 8), tl.program_id(0)
    if AS_RANGE:
        tl.store(out + own * 4 + lanes, 1.0, lanes < 4)
    else:
        tl.store(out + lanes, 1.0, lanes % 2 == own)


def test_masked_stores_whose_blocks_overlap(warning, line_of):
    own_lanes[(2,)](torch.zeros(8), True)
    finding = warning("masked-store-overlap", own_lanes[(2,)], torch.zeros(8), False)
    assert finding.location == line_of(own_lanes, "% 2")


@triton.jit
def thirds(x):
    lanes = x + tl.arange(0, 2)
    tl.store(lanes, tl.load(lanes) // 3)


def test_int32_division_past_24_bits(warning, line_of):
    thirds[(1,)](torch.tensor([5, 2**24 - 1], dtype=torch.int32))
    thirds[(1,)](torch.tensor([5, 2**30 + 1]))
    finding = warning("inexact-division", thirds[(1,)], torch.tensor([5, 2**30 + 1], dtype=torch.int32))
    assert finding.location == line_of(thirds, "// 3")


def test_an_empty_grid(warning):
    assert warning("empty-grid", thirds[(0,)], torch.tensor([1, 2])).location.file == __file__


@triton.jit
def add(x, y, out, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    tl.store(out + lanes, tl.load(x + lanes) + tl.load(y + lanes))


def launch_add(block):
    add[(1,)](torch.ones(block), torch.ones(block), torch.empty(block), block)


@pytest.mark.ascend_compiler
@pytest.mark.parametrize(
    ("soc", "fits", "capacity"), [("Ascend910B4", 24_576, "196,608"), ("Ascend950PR_9579", 30_000, "2..,...")]
)
def test_on_chip_memory_is_judged_by_the_real_compiler(fault, soc, fits, capacity):
    with ascend_sim.simulate(soc) as simulation:
        launch_add(fits)
        assert not simulation.not_checked
        message = fault("on-chip-overflow", launch_add, fits + 8 if "910" in soc else 40_000).message
    assert re.search(rf"needs [\d,]+ bytes .* has {capacity}, according to ascendnpu-ir \d", message)


def test_without_the_compiler_it_says_what_was_not_checked(monkeypatch):
    monkeypatch.setattr(_simulation, "find_compiler", lambda: None)
    with ascend_sim.simulate() as simulation:
        launch_add(100_000)
    assert simulation.not_checked == {"on-chip memory: it needs the `compiler` extra"}


@pytest.mark.ascend_compiler
def test_a_failure_of_the_compiler_is_neither_kept_nor_taken_for_a_fit(fault, monkeypatch):
    with monkeypatch.context() as patched, ascend_sim.simulate() as simulation:
        patched.setattr(Compiler, "plan", lambda *_: Plan(failure="the disk is full"))
        launch_add(50_008)
    assert any("the disk is full" in reason for reason in simulation.not_checked)
    with ascend_sim.simulate():
        fault("on-chip-overflow", launch_add, 50_008)


@pytest.mark.ascend_compiler
def test_what_the_budget_leaves_out_is_said():
    with ascend_sim.simulate(compile_seconds=0) as simulation:
        launch_add(1_003)
        launch_add(103)
        assert not simulation.not_checked
        launch_add(1_002)
    assert any("past the time budget" in reason for reason in simulation.not_checked)
