"""`ascendc.load`: arguments, kinds of kernel, locations and coverage."""

import struct

import pytest
import torch

import ascend_sim
from ascend_sim import Unsupported

SOURCE = "launches.cpp"
SETTINGS = struct.pack("hq", -3, 2**40)


@pytest.fixture
def kernels(load, simulation):
    return load(SOURCE)


def integers(*values):
    return torch.tensor(values, dtype=torch.int32, device="npu")


def test_scalars_and_structs_arrive(kernels):
    out = torch.empty(7, dtype=torch.float64, device="npu")
    kernels.echo[1](out, -128, 2**63, True, 0.1, 0.1, SETTINGS, 0)
    assert out.tolist() == [-128, 2**63, 1, torch.tensor(0.1).half().item(), 0.1, -3, 2**40]


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, 5, "`out` of echo is a pointer"),
        (1, 128, "`a` of echo takes -128 to 127, but got 128"),
        (1, 1.5, "`a` of echo takes an integer"),
        (2, -1, "`b` of echo takes 0 to"),
        (4, "1", "`d` of echo takes a number"),
        (6, b"short", "`f` of echo is a struct of 16 bytes, but got 5"),
    ],
)
def test_an_argument_that_does_not_fit_is_refused(kernels, position, value, message):
    arguments = [None, 0, 0, False, 0, 0, SETTINGS, 0]
    arguments[position] = value
    with pytest.raises((TypeError, ValueError), match=message):
        kernels.echo[1](*arguments)


def test_a_wrong_call_says_what_is_right(kernels):
    with pytest.raises(TypeError, match=r"branch\(out, which\) takes 2 arguments, but got 1"):
        kernels.branch[1](None)
    with pytest.raises(TypeError, match=r"as in branch\[8\]"):
        kernels.branch(None, 0)
    with pytest.raises(AttributeError, match="Did you mean `branch`"):
        _ = kernels.brunch
    with pytest.raises(TypeError, match="is a template"):
        kernels.only_a_template[1](None)


def test_a_launch_needs_a_simulation(load):
    with pytest.raises(RuntimeError, match="only in a simulation"):
        load(SOURCE).branch[1](None, 0)


@pytest.mark.parametrize("blocks", [0, 65536])
def test_a_number_of_blocks_that_a_device_refuses_is_a_fault(kernels, fault, blocks):
    assert fault("grid-limit", kernels.branch[blocks], integers(0), 0).location.file.endswith("conftest.py")


def test_a_pointer_takes_a_view_bytes_or_none(kernels):
    out = integers(0)
    for source, expected in [(integers(1, 2)[1:], 2), (struct.pack("i", 7), 7), (None, -1)]:
        kernels.read_first[1](source, out)
        assert out.item() == expected


def test_a_pointer_from_a_table_reaches_its_tensor(kernels):
    source = integers(42)
    out = integers(0)
    kernels.follow_pointer[1](torch.tensor([source.data_ptr()], device="npu"), out)
    assert out.item() == 42


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("inferred_vector", [0, 1, 0]),
        ("inferred_cube", [1, 0, 0]),
        ("inferred_mix", [1, 1, 1]),
        ("by_task_type", [1, 1, 0]),
        ("by_attribute", [1, 0, 0]),
    ],
)
def test_a_kernel_runs_on_the_cores_of_its_kind(kernels, name, counts):
    lines = integers(*[0] * 48)
    getattr(kernels, name)[1](lines, False)
    assert lines[::16].tolist() == counts


def test_a_fault_in_a_library_is_at_the_users_line(kernels, fault, line_in):
    kernels.through_library[1](integers(0, 0, 0)[:2], 1)
    finding = fault("out-of-bounds", kernels.through_library[1], integers(0, 0, 0)[:2], 2)
    assert finding.location == line_in(SOURCE, "call of the library")
    assert f"through {line_in('third_party/library.h', 'the store')}" in finding.message
    assert f"called from {line_in(SOURCE, 'call of the helper')}" in finding.message
    assert (finding.argument, finding.index) == ("out", (2,))


def test_lines_that_never_ran_are_listed(kernels, simulation, line_in):
    kernels.branch[1](integers(0), 0)
    assert line_in(SOURCE, "first arm") in simulation.coverage.lines_run()
    assert line_in(SOURCE, "second arm") in simulation.coverage.lines_never_run()
    assert {line.file for line in simulation.coverage.lines} == {line_in(SOURCE, "first arm").file}
    kernels.branch[1](integers(0), 1)
    assert line_in(SOURCE, "second arm") not in simulation.coverage.lines_never_run()


def test_the_lines_of_a_kernel_that_was_not_launched_are_not_listed(kernels, simulation, line_in):
    kernels.maybe_missing[1](False)
    assert line_in(SOURCE, "the missing call") in simulation.coverage.lines
    assert line_in(SOURCE, "second arm") not in simulation.coverage.lines
    kernels.branch[1](integers(0), 0)
    assert line_in(SOURCE, "second arm") in simulation.coverage.lines_never_run()


def test_a_crash_is_a_finding_and_the_next_launch_runs(kernels, fault, line_in):
    out = integers(0)
    assert fault("crash", kernels.crash[1], out).location == line_in(SOURCE, "the crash")
    kernels.branch[1](out, 0)
    assert out.item() == 10


def test_a_call_with_no_body_is_a_gap_only_if_it_runs(kernels, simulation, line_in):
    kernels.maybe_missing[1](False)
    with pytest.raises(Unsupported, match="`AscendC::NotImplementedAnywhere`") as caught:
        kernels.maybe_missing[1](True)
    assert caught.value.location == line_in(SOURCE, "the missing call")
    assert len(simulation.capture.unsupported) == 1


def test_a_kernel_that_calls_another_is_a_gap(kernels, line_in):
    with pytest.raises(Unsupported, match="a call of a __global__ function") as caught:
        kernels.calls_a_kernel[1](None)
    assert caught.value.location == line_in(SOURCE, "the call of a kernel")


def test_a_captured_launch_runs_at_each_replay(kernels):
    source = integers(1)
    out = integers(0)
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        kernels.read_first[1](source, out)
    assert out.item() == 0
    source.fill_(5)
    graph.replay()
    assert out.item() == 5


def test_a_chip_without_a_model_is_a_gap(load):
    with ascend_sim.simulate("Ascend950PR_9589"), pytest.raises(Unsupported, match="for the A2 and the A3"):
        load(SOURCE).branch[1](integers(0), 0)
