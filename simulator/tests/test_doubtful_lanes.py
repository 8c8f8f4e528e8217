"""Lanes that cannot be relied on: results of atomics, and never-written integers that meet a zero."""

import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.usefixtures("values_only")


@triton.jit
def normalise(x, peak, out, spacing, HOW: tl.constexpr):
    me = tl.program_id(0)
    value = tl.load(x + me)
    scale = tl.maximum(tl.atomic_max(peak + me * spacing, value), value)
    if HOW == "where":
        scale = tl.where(scale > 0, scale, 1.0)
    if HOW == "if":
        if scale == 0:
            scale = 1.0
    result = value / scale
    if HOW == "rounded":
        result = (result * 100).to(tl.int32) / 100
    tl.store(out + me, result)


@pytest.mark.parametrize("how", ["where", "if", "rounded"])
def test_a_guard_or_a_rounding_does_not_hide_a_running_maximum(fault, line_of, how):
    x = torch.tensor([1.0, 2, 4])
    normalise[(3,)](x, torch.zeros(3), out := torch.empty(3), 1, how)
    assert out.tolist() == [1, 1, 1]
    assert fault("race", normalise[(3,)], x, torch.zeros(3), out, 0, how).location == line_of(normalise, "atomic_max")


@triton.jit
def elect(seen, is_first):
    tl.store(is_first + tl.program_id(0), tl.atomic_max(seen, 1) == 0)


def test_programs_may_record_which_of_them_came_first():
    elect[(3,)](torch.zeros(1, dtype=torch.int32), is_first := torch.empty(3, dtype=torch.int32))
    assert is_first.sum() == 1


@triton.jit
def draw_tickets(counts, out, drawn, kept):
    lanes = tl.arange(0, 4)
    tickets = tl.atomic_add(counts + lanes, 1, lanes < drawn)
    tl.store(out + lanes, tickets, lanes < kept)


def test_masked_off_lanes_of_an_atomic_are_undefined(fault, line_of):
    counts = torch.full([4], 5, dtype=torch.int32)
    draw_tickets[(1,)](counts, out := torch.zeros_like(counts), 2, 2)
    assert out.tolist() == [5, 5, 0, 0]
    finding = fault("undefined-value", draw_tickets[(1,)], counts, out, 2, 3)
    assert finding.other_location == line_of(draw_tickets, "atomic_add")


@triton.jit
def weigh_page(page, out, written, weighted, DOT: tl.constexpr):
    rows = tl.arange(0, 16)[:, None]
    columns = tl.arange(0, 16)[None, :]
    tl.store(page + rows * 16 + columns, 2, rows < written)
    values = tl.load(page + rows * 16 + columns).to(tl.float32)
    if DOT:
        weights = tl.broadcast_to(tl.where(columns < weighted, 1.0, 0.0), (16, 16))
        sums = tl.max(tl.dot(weights, values), 0)
    else:
        sums = tl.sum(tl.where(rows < weighted, 1.0, 0.0) * values, 0)
    tl.store(out + tl.arange(0, 16), sums)


@pytest.mark.parametrize("dot", [False, True])
def test_zero_times_a_never_written_integer_is_zero_but_a_float_may_be_nan(fault, dot):
    weigh_page[(1,)](torch.empty(256, dtype=torch.int8), out := torch.empty(16), 5, 5, dot)
    assert out.eq(10).all()
    fault("undefined-value", weigh_page[(1,)], torch.empty(256, dtype=torch.int8), out, 5, 6, dot)
    fault("undefined-value", weigh_page[(1,)], torch.empty(256, dtype=torch.float16), out, 5, 5, dot)
