"""`Options`, `Simulation` and its captures."""

import dataclasses

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim


@triton.jit
def fill(out, COUNT: tl.constexpr):
    tl.store(out + tl.arange(0, COUNT), 1.0)


def test_options_are_frozen_and_named():
    with pytest.raises(dataclasses.FrozenInstanceError):
        ascend_sim.Options().soc = "Ascend910B1"
    with pytest.raises(TypeError):
        ascend_sim.Options("Ascend910B1")


def test_a_new_capture_is_empty_and_the_totals_go_on(values_only, fault, line_of):
    finding = fault("out-of-bounds", fill[(1,)], torch.empty(2), 4)
    ended = values_only.restart_capture()
    assert values_only.capture == ascend_sim.Capture()
    assert line_of(fill, "tl.store") in values_only.coverage.lines_run()

    fill[(1,)](torch.empty(4), 4)
    assert ended.findings == ended.stops == [finding]
    assert ended.launches == values_only.capture.launches == 1
    assert values_only.findings == []
    assert values_only.launches == 2


def test_a_known_error_is_recorded_once_in_each_capture(values_only, known):
    known.append(lambda finding: True)
    for _ in range(2):
        fill[(1,)](torch.empty(2), 4)
        fill[(1,)](torch.empty(2), 4)
        assert [finding.kind for finding in values_only.restart_capture().findings] == ["out-of-bounds"]


def test_only_a_launch_error_can_be_forgotten(values_only):
    with pytest.raises(TypeError) as ordinary:
        fill[(1,)]()
    with pytest.raises(ascend_sim.KernelFault) as fault:
        fill[(1,)](torch.empty(2), 4)
    capture = values_only.capture
    assert len(capture.launch_errors) == 1
    capture.forget_error(ordinary.value, was_expected=True)
    capture.forget_error(fault.value, was_expected=True)
    assert capture.launch_errors == []
    assert capture.findings == [fault.value.finding]


def test_a_simulation_ends_with_its_block_and_cannot_start_again():
    real_empty = torch.empty
    with ascend_sim.Simulation() as simulation:
        assert torch.empty(1).isnan()
    assert torch.empty is real_empty
    with pytest.raises(RuntimeError, match="make a new one"), simulation:
        pass
