"""What Ascend's lowering and compiler say of a kernel."""

import re
import signal
import subprocess
import warnings

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim
from ascend_sim._triton import launcher
from ascend_sim._triton.ascend_checks.compiler import Compiler, MemoryPlan
from ascend_sim._triton.launcher import Launcher

pytestmark = [pytest.mark.ascend_front_end, pytest.mark.filterwarnings("error::ascend_sim.KernelWarning")]


@pytest.fixture
def warning(simulation):
    def expect(kind, launch, *arguments):
        with warnings.catch_warnings(record=True) as emitted:
            warnings.simplefilter("always", ascend_sim.KernelWarning)
            launch(*arguments)
        assert [str(each.message).partition(":")[0] for each in emitted] == [kind]
        (finding,) = simulation.findings
        assert finding.severity == "warning"
        return finding

    return expect


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("ASCEND_SIM_CACHE", str(tmp_path / "cache"))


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
    monkeypatch.setattr(launcher, "find_compiler", lambda: None)
    with ascend_sim.simulate() as simulation:
        launch_add(100_000)
    assert simulation.not_checked == {"on-chip memory: it needs the `compiler` extra"}


@pytest.mark.ascend_compiler
def test_a_failure_of_the_compiler_is_neither_kept_nor_taken_for_a_fit(fault, monkeypatch, empty_cache):
    with monkeypatch.context() as patched, ascend_sim.simulate() as simulation:
        patched.setattr(Compiler, "plan", lambda *_: MemoryPlan(failure="the disk is full"))
        launch_add(50_008)
    assert any("the disk is full" in reason for reason in simulation.not_checked)
    with ascend_sim.simulate():
        fault("on-chip-overflow", launch_add, 50_008)


@pytest.mark.ascend_compiler
def test_what_the_budget_leaves_out_is_said(empty_cache):
    with ascend_sim.simulate(compile_seconds=0) as simulation:
        launch_add(1_003)
        launch_add(103)
        assert not simulation.not_checked
        launch_add(1_002)
    assert any("past the time budget" in reason for reason in simulation.not_checked)


@triton.jit
def pick(x, chosen, out, AS_BOOLEAN: tl.constexpr):
    lanes = tl.arange(0, 16)
    is_chosen = tl.load(chosen + lanes, lanes < 9, other=0)
    if AS_BOOLEAN:
        is_chosen = is_chosen != 0
    tl.store(out + lanes, tl.load(x + lanes, is_chosen & (lanes < 9), other=0.0))


@triton.jit
def copy_tile(x, out, STEP: tl.constexpr, SIDE: tl.constexpr):
    source = tl.make_block_ptr(x, (SIDE, SIDE), (STEP, 1), (0, 0), (SIDE, SIDE), (1, 0))
    lanes = tl.arange(0, SIDE)
    tl.store(out + lanes[:, None] * SIDE + lanes[None, :], tl.load(source, boundary_check=(0, 1)))


@pytest.mark.parametrize("has_compiler", [True, False])
def test_a_pass_of_the_lowering_rejects_a_kernel(simulation, warning, line_of, has_compiler):
    if not has_compiler:
        Launcher.active.toolchain.compiler = None
    arguments = torch.ones(16), torch.ones(16, dtype=torch.bool), torch.empty(16)
    pick[(1,)](*arguments, True)
    finding = warning("compiler-rejection", pick[(1,)], *arguments, False)
    assert finding.location == line_of(pick, "tl.store")
    assert re.search(r"triton-ascend \d.* rejects pick: .*must be 1-bit", finding.message)


def test_a_small_specialisation_past_the_budget_is_still_lowered(warning):
    copy_tile[(1,)](torch.ones(256), torch.empty(256), 16, 16)
    finding = warning("compiler-rejection", copy_tile[(1,)], torch.ones(8), torch.empty(64), 0, 8)
    assert "strides must not be zero" in finding.message


def test_an_autotuner_passes_over_a_rejected_config(warning):
    def launch(*steps):
        configs = [triton.Config({"STEP": step, "SIDE": 8}) for step in steps]
        triton.autotune(configs, [])(copy_tile)[(1,)](torch.ones(64), torch.empty(64))

    launch(0, 8)
    warning("compiler-rejection", launch, 0, 0)


@pytest.mark.ascend_compiler
@pytest.mark.parametrize("tool", ["triton-adapter-opt", "bishengir-compile"])
@pytest.mark.parametrize(
    ("status", "log", "failures", "outcome"),
    [
        (1, "error: 'hivm.hir.vadd' op is not supported", 99, "rejected"),
        (-signal.SIGSEGV, "Stack dump:", 99, "rejected"),
        (-signal.SIGSEGV, "Stack dump:", 2, "accepted"),
        (-signal.SIGSEGV, "", 99, "not checked"),
        (-signal.SIGKILL, "error: cut short", 99, "not checked"),
        (-signal.SIGABRT, "LLVM ERROR: IO failure on output stream: No space left on device", 99, "not checked"),
        (127, "error while loading shared libraries: libz.so.1", 99, "not checked"),
    ],
)
def test_a_tool_that_could_not_run_has_rejected_nothing(module_from, monkeypatch, tool, status, log, failures, outcome):
    run = subprocess.run
    attempts = []

    def failing_run(command, check=False, **options):
        if not command[0].endswith(tool) or len(attempts) == failures:
            return run(command, check=check, **options)
        attempts.append(command)
        if check:
            raise subprocess.CalledProcessError(status, command, b"", log.encode())
        return subprocess.CompletedProcess(command, status, b"", log.encode())

    monkeypatch.setattr(subprocess, "run", failing_run)
    kernel = module_from("@triton.jit\ndef kernel(out):\n    tl.store(out, 1.0)\n")["kernel"]
    with ascend_sim.Simulation(ascend_sim.Options(emit_warnings=False)) as simulation:
        kernel[(1,)](torch.empty(1))
    assert [finding.kind for finding in simulation.findings] == (
        ["compiler-rejection"] if outcome == "rejected" else []
    )
    assert bool(simulation.not_checked) == (outcome == "not checked")


@triton.jit
def halve_rows(x, out, rows, WIDTH: tl.constexpr):
    for row in range(rows):
        lanes = row * WIDTH + tl.arange(0, WIDTH)
        tl.store(out + lanes, tl.load(x + lanes) / 2)


@pytest.mark.ascend_compiler
def test_a_kernel_that_fits_only_after_a_retry(simulation, warning, line_of):
    def launch(width, **options):
        halve_rows[(1,)](torch.ones(2, width), torch.empty(2, width), 2, width, **options)

    launch(8_192)
    launch(30_000, multibuffer=False)
    finding = warning("on-chip-retry", launch, 30_008)
    assert finding.location == line_of(halve_rows, "def ")
    assert re.search(r"ascendnpu-ir \d.* retries without .*multi-buffer", finding.message)


@pytest.mark.ascend_compiler
@pytest.mark.parametrize("soc", ["910B2C", "910B4-1", "910_9363", "950DT_95A1"])
def test_the_compiler_knows_the_rarer_chips(soc):
    with ascend_sim.simulate(soc) as simulation:
        launch_add(64)
    assert (simulation.findings, simulation.not_checked) == ([], set())


def test_an_edit_of_one_name_is_lowered_anew(warning, module_from):
    source = """
        @triton.jit
        def kernel(x, indices, out):
            lanes = tl.arange(0, 4)
            index = tl.load(indices + lanes)
            tl.store(out + lanes, tl.load(x + {}, lanes < 3, other=0) + index)
    """
    arguments = torch.ones(3), torch.arange(4, dtype=torch.int32), torch.empty(4)
    module_from(source.format("lanes"), "edited.py")["kernel"][(1,)](*arguments)
    edited = module_from(source.format("index"), "edited.py")["kernel"]
    warning("masked-lane-out-of-bounds", edited[(1,)], *arguments)
