"""A launch goes on past a known error where that is sound, and otherwise stops with that same error."""

import pytest
import torch
import triton
import triton.language as tl

from ascend_sim._device import allocator
from ascend_sim._device.poisoning import GuardedMemory


@pytest.fixture
def accept(values_only, known):
    """Makes errors of one kind known. Gives the simulation's list of findings."""

    def know(kind):
        known.append(lambda finding: finding.kind == kind)
        return values_only.findings

    return know


@triton.jit
def differences(x, out, USE: tl.constexpr):
    lanes = tl.program_id(0) * 4 + tl.arange(0, 4)
    before = tl.load(x + lanes - 1)
    if USE == "dropped":
        before = tl.where(lanes == 0, 0, before)
    elif USE == "address":
        before = tl.load(x + before * 0 + before % 2)
    elif USE == "branch":
        if tl.sum(before) > 100:
            return
    tl.store(out + lanes, tl.load(x + lanes) - before)


def test_a_known_read_outside_leaves_the_other_lanes_right(accept, line_of):
    findings = accept("out-of-bounds")
    x = torch.arange(1, 9) ** 2
    differences[(2,)](x, out := torch.empty_like(x), "dropped")
    assert out.tolist() == [1, 3, 5, 7, 9, 11, 13, 15]
    assert [(found.kind, found.location) for found in findings] == [("out-of-bounds", line_of(differences, "- 1)"))]


@pytest.mark.parametrize("use", ["result", "address", "branch"])
def test_using_such_a_lane_stops_with_the_known_error(accept, fault, line_of, use):
    accept("out-of-bounds")
    finding = fault("out-of-bounds", differences[(2,)], torch.arange(8), torch.empty(8, dtype=torch.int64), use)
    assert finding.location == line_of(differences, "- 1)")


def test_another_kind_still_stops_the_launch(accept, fault):
    accept("out-of-bounds")
    x = torch.arange(8)
    fault("race", differences[(2,)], x, x, "dropped")


@triton.jit
def count_up(out, stride, ATOMIC: tl.constexpr):
    lanes = tl.arange(0, 4096)
    if ATOMIC:
        tl.atomic_add(out + lanes * stride, lanes + 1)
    else:
        tl.store(out + lanes * stride, lanes + 1)


@pytest.mark.parametrize("atomic", [False, True])
def test_a_known_write_outside_is_dropped_and_asked_about_once(values_only, known, atomic):
    asked = []
    known.append(lambda finding: asked.append(finding.kind) or True)
    whole = torch.zeros(8, dtype=torch.int32)
    count_up[(1,)](whole[:6:2], 1, atomic)
    assert whole.tolist() == [1, 0, 3, 0, 5, 0, 0, 0]
    assert asked == ["out-of-bounds"]


@triton.jit
def write_own_id(out, limit):
    tl.device_assert(tl.program_id(0) < limit)
    tl.store(out, tl.program_id(0) + 1)


def test_a_known_race_goes_on_in_the_order_of_programs(accept):
    findings = accept("race")
    write_own_id[(5,)](out := torch.zeros(1, dtype=torch.int32), 5)
    assert out == 5
    assert len(findings) == 1


def test_a_known_assertion_goes_on(accept, fault):
    accept("assertion")
    write_own_id[(1,)](out := torch.zeros(1, dtype=torch.int32), 0)
    assert out == 1
    fault("race", write_own_id[(2,)], out, 0)


def test_a_known_write_to_an_input_is_made_unless_its_pages_are_read_only(accept, fault):
    findings = accept("input-modified")
    memory = GuardedMemory(4)
    given = memory.tensor(torch.int32, [1], [1]).zero_()
    allocator.state_of(given.untyped_storage()).is_input = True
    write_own_id[(1,)](given, 5)
    assert given == 1
    assert [found.kind for found in findings] == ["input-modified"]
    given.zero_()
    memory.make_read_only()
    fault("input-modified", write_own_id[(1,)], given, 5)


@triton.jit
def divide_by(out, divisor):
    tl.store(out, 12 // divisor)


def test_a_known_undefined_value_still_stops_the_launch(accept, fault):
    accept("undefined-value")
    fault("undefined-value", divide_by[(1,)], torch.zeros(1, dtype=torch.int32), 0)
