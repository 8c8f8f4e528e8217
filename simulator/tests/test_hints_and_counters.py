"""False hints to the compiler, and 32-bit values that wrap on their way to random numbers or a mask."""

import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.usefixtures("values_only")


@triton.jit
def copy_from(x, out, start, stride, HINT: tl.constexpr):
    first = start + 0
    if HINT == "scalar":
        first = tl.multiple_of(first, 4)
    offsets = first + tl.arange(0, 8) * stride
    if HINT == "block":
        offsets = tl.multiple_of(offsets, 4)
    if HINT == "contiguous":
        offsets = tl.max_contiguous(offsets, 8)
    if HINT == "constant":
        offsets = tl.max_constancy(offsets, 4)
    base = x + start
    if HINT == "pointer":
        base = tl.multiple_of(base, 16)
    pointers = base - start + offsets
    if HINT == "pointers":
        pointers = tl.multiple_of(pointers, 16)
    if HINT == "adjacent":
        pointers = tl.max_contiguous(pointers, 4)
    tl.store(out + tl.arange(0, 8), tl.load(pointers))


@pytest.mark.parametrize(
    ("hint", "true", "false", "line"),
    [
        ("scalar", (4, 1), (6, 1), "multiple_of(first"),
        ("block", (4, 1), (6, 1), "multiple_of(offsets"),
        ("block", (4, 4), (4, 2), "multiple_of(offsets"),
        ("contiguous", (3, 1), (3, 2), "max_contiguous(offsets"),
        ("constant", (3, 0), (3, 1), "max_constancy"),
        ("pointer", (4, 1), (2, 1), "multiple_of(base"),
        ("pointers", (4, 1), (2, 1), "multiple_of(pointers"),
        ("adjacent", (3, 1), (3, 2), "max_contiguous(pointers"),
    ],
)
def test_a_false_hint(fault, line_of, hint, true, false, line):
    x, out = torch.arange(64.0), torch.empty(8)
    copy_from[(1,)](x, out, *true, hint)
    assert out.equal(true[0] + torch.arange(8.0) * true[1])
    assert fault("assertion", copy_from[(1,)], x, out, *false, hint).location == line_of(copy_from, line)


def test_the_alignment_of_a_pointer_counts_the_offset_of_its_view(fault):
    fault("assertion", copy_from[(1,)], torch.arange(64.0)[1:], torch.empty(8), 4, 1, "pointer")


def test_a_known_false_hint_goes_on(values_only, known):
    known.append(lambda finding: finding.kind == "assertion")
    copy_from[(2,)](torch.arange(64.0), out := torch.empty(8), 6, 1, "block")
    assert out.equal(torch.arange(6.0, 14))
    assert len(values_only.findings) == 1


@triton.jit
def row_sums(x, out, height, MASKS: tl.constexpr):
    rows = tl.program_id(0) * 8 + tl.arange(0, 8)
    wrapped = tl.max_contiguous(tl.multiple_of(rows % height, 8), 8)
    pointers = x + wrapped[:, None] * 4 + tl.arange(0, 4)[None, :]
    sums = tl.zeros([8], tl.float32)
    for _ in range(2):
        sums += tl.sum(tl.load(tl.multiple_of(pointers + 0, [16, 16])), 1)
    tl.store(out + rows, sums, (rows < height) | (not MASKS))


def test_lanes_that_start_again_may_break_a_hint_if_they_are_dropped(fault, line_of):
    x, out = torch.arange(44.0).view(11, 4), torch.empty(16)
    row_sums[(2,)](x, out, 11, True)
    assert out[:11].equal(2 * x.sum(1))
    assert fault("assertion", row_sums[(2,)], x, out, 11, False).location == line_of(row_sums, "% height")


@triton.jit
def fill_tiles(out, first, last, STEP: tl.constexpr):
    for start in range(first, last, STEP):
        start = tl.multiple_of(start, 4)
        tl.store(out + start + tl.arange(0, 4), 1)


@pytest.mark.parametrize(("step", "true", "false"), [(4, (4, 13), (2, 12)), (-4, (12, 1), (10, 0))])
def test_a_hint_on_the_counter_of_a_loop(fault, line_of, step, true, false):
    fill_tiles[(1,)](out := torch.zeros(16), *true, step)
    assert out.sum() == 12
    assert fault("assertion", fill_tiles[(1,)], out, *false, step).location == line_of(fill_tiles, "multiple_of")


@triton.jit
def noise(out, row, width, HOW: tl.constexpr):
    lanes = tl.arange(0, 4)
    if HOW == "narrow":
        numbers = tl.randn(1, row * width + lanes)
    elif HOW == "hashed":
        numbers = tl.rand(1, (row + lanes) * 1664525013 + width)
    else:
        wide = row.to(tl.int64) * width + lanes
        low = wide.to(tl.uint32)
        high = (wide >> 32).to(tl.uint32) if HOW == "split" else low * 0
        numbers, _, _, _ = tl.philox(1, low, high, low * 0, low * 0)
    tl.store(out + lanes, numbers.to(tl.float32))


def test_a_counter_of_random_numbers_that_wraps(fault, line_of):
    out = torch.empty(4)
    for how in ("split", "hashed"):
        noise[(1,)](out, 70_000, 70_000, how)
    # Past 2**31, but no other counter has these bits.
    noise[(1,)](out, 50_000, 50_000, "narrow")
    assert fault("offset-overflow", noise[(1,)], out, 70_000, 70_000, "narrow").location == line_of(noise, "randn")
    assert fault("offset-overflow", noise[(1,)], out, 70_000, 70_000, "cut").location == line_of(noise, "low = ")


@triton.jit
def mark_below(out, row, width, limit, TYPE: tl.constexpr):
    lanes = tl.arange(0, 4)
    position = row.to(TYPE) * width + lanes
    tl.store(out + lanes, 1.0, (position < limit) & (lanes < 3))


def test_a_mask_that_a_wrap_has_changed(fault, line_of):
    mark_below[(1,)](out := torch.zeros(4), 128, 2**24, 100, tl.int64)
    assert out.sum() == 0
    finding = fault("offset-overflow", mark_below[(1,)], out, 128, 2**24, 100, tl.int32)
    assert finding.location == line_of(mark_below, "* width")
    assert "mask" in finding.message


@triton.jit
def noise_in_steps(out, row, width, BACKWARDS: tl.constexpr):
    first = row * width
    if BACKWARDS:
        for counter in range(first + 3, first - 1, -1):
            tl.store(out + (counter - first), tl.rand(1, counter))
    else:
        for counter in range(first, first + 4):
            tl.store(out + (counter - first), tl.rand(1, counter))


@pytest.mark.parametrize("backwards", [False, True])
def test_a_wrap_reaches_the_counter_of_a_loop(fault, line_of, backwards):
    noise_in_steps[(1,)](out := torch.empty(4), 50_000, 50_000, backwards)
    finding = fault("offset-overflow", noise_in_steps[(1,)], out, 70_000, 70_000, backwards)
    assert finding.location == line_of(noise_in_steps, "* width")


@triton.jit
def gather_aligned(x, table, out, CONTIGUOUS: tl.constexpr):
    lanes = tl.arange(0, 4)
    offsets = tl.multiple_of(tl.load(table + lanes), 4)
    if CONTIGUOUS:
        offsets = tl.max_contiguous(offsets, 4)
    tl.store(out + lanes, tl.load(x + offsets))


def test_every_loaded_value_must_be_a_multiple_unless_they_are_called_contiguous(fault, line_of):
    x = torch.arange(16.0)
    gather_aligned[(1,)](x, torch.tensor([8, 0, 4, 12]), out := torch.empty(4), False)
    gather_aligned[(1,)](x, torch.arange(4, 8), out, True)
    finding = fault("assertion", gather_aligned[(1,)], x, torch.arange(4, 8), out, False)
    assert finding.location == line_of(gather_aligned, "multiple_of")


@triton.jit
def bounds_of(table):
    return tl.load(table), tl.load(table + 1)


@triton.jit
def length_to_aligned_end(table, out):
    first, last = bounds_of(table)
    last = tl.multiple_of(last, 4)
    tl.store(out, last - first)


@triton.jit
def length_between_aligned_ends(table, out):
    first, last = bounds_of(table)
    tl.store(out, tl.multiple_of(last, 4) - tl.multiple_of(first, 2))


def test_a_hint_on_one_of_several_results(values_only, fault, line_of):
    length_to_aligned_end[(1,)](torch.tensor([3, 8]), out := torch.empty(1))
    finding = fault("assertion", length_to_aligned_end[(1,)], torch.tensor([4, 7]), out)
    assert finding.location == line_of(length_to_aligned_end, "multiple_of")
    assert not any("hint" in reason for reason in values_only.not_checked)
    length_between_aligned_ends[(1,)](torch.tensor([2, 8]), out)
    assert any("a hint in length_between_aligned_ends" in reason for reason in values_only.not_checked)
