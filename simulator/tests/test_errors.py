"""Each error, from a faulty kernel, beside the correct twin that differs from it in one argument."""

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim
from ascend_sim.internal import find_installation

pytestmark = [pytest.mark.usefixtures("values_only"), pytest.mark.filterwarnings("error::ascend_sim.KernelWarning")]


@triton.jit
def copy(x, out, count, stride, shift):
    lanes = tl.program_id(0) * 4 + tl.arange(0, 4)
    values = tl.load(x + lanes * stride + shift, lanes < count)
    tl.store(out + lanes, values, lanes < count)


@pytest.mark.parametrize(("shift", "program", "index"), [(1, 1, 6), (-1, 0, -1)])
def test_a_read_outside_the_tensor_though_inside_its_storage(fault, line_of, shift, program, index):
    x, out = torch.arange(20.0)[5:11], torch.empty(6)
    copy[(2,)](x, out, 6, 1, 0)
    assert torch.equal(out, x)
    finding = fault("out-of-bounds", copy[(2,)], x, out, 6, 1, shift)
    assert (finding.argument, finding.index, finding.program) == ("x", (index,), (program, 0, 0))
    assert finding.location == line_of(copy, "tl.load")


def test_a_write_outside_touches_nothing(fault, line_of):
    whole = torch.zeros(8)
    assert fault("out-of-bounds", copy[(2,)], torch.ones(8), whole[:6], 7, 1, 0).location == line_of(copy, "tl.store")
    assert whole[6:].tolist() == [0, 0]


def test_a_read_in_the_gaps_of_a_view(fault):
    x, out = torch.arange(12.0)[::2], torch.empty(6)
    copy[(2,)](x, out, 6, 2, 0)
    assert "gap" in fault("out-of-bounds", copy[(2,)], x, out, 6, 1, 0).message


@triton.jit
def block_copy(x, out, count, CHECKED: tl.constexpr):
    block = tl.make_block_ptr(x, (count,), (1,), (0,), (8,), (0,))
    if CHECKED:
        values = tl.load(block, boundary_check=(0,), padding_option="zero")
    else:
        values = tl.load(block)
    tl.store(out + tl.arange(0, 8), values)


def test_a_block_pointer_without_its_boundary_check(fault):
    block_copy[(1,)](torch.ones(5), torch.empty(8), 5, True)
    assert fault("out-of-bounds", block_copy[(1,)], torch.ones(5), torch.empty(8), 5, False).index == (5,)


@triton.jit
def use(x, out, USE: tl.constexpr):
    value = tl.load(x)
    if USE == "result":
        tl.store(out, value + 1)
    elif USE == "address":
        tl.store(out + value % 1, 1)
    elif USE == "branch":
        if value > 0:
            tl.store(out, 1)
    else:
        tl.store(out, tl.where(tl.program_id(0) == 0, 1, value))


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32])
@pytest.mark.parametrize("where", ["result", "address", "branch"])
def test_never_written_memory(fault, line_of, where, dtype):
    out = torch.empty(1, dtype=dtype)
    use[(1,)](torch.zeros(1, dtype=dtype), out, where)
    use[(1,)](torch.empty(1, dtype=dtype), out, "discarded")
    finding = fault("undefined-value", use[(1,)], torch.empty(1, dtype=dtype), out, where)
    assert where in finding.message
    assert (finding.argument, finding.other_location) == ("x", line_of(use, "tl.load"))


def test_memory_that_a_kernel_or_torch_wrote_is_defined(fault):
    scratch, out = torch.empty(8), torch.empty(1)
    copy[(1,)](torch.ones(4), scratch, 4, 1, 0)
    masked_sum[(1,)](scratch, out, 4)
    assert fault("undefined-value", masked_sum[(1,)], scratch, out, 8).index == (4,)
    scratch[4:] = 2
    masked_sum[(1,)](scratch, out, 8)
    assert out == 12


@triton.jit
def padded_sum(x, out, count, CLEANS: tl.constexpr):
    live = tl.arange(0, 8) < count
    values = tl.load(x + tl.arange(0, 8), live, care_padding=False)
    if CLEANS:
        values = tl.where(live, values, 0.0)
    tl.store(out, tl.sum(values))


@pytest.mark.ascend_front_end
def test_padding_that_is_not_cared_for(fault, line_of):
    padded_sum[(1,)](torch.ones(5), out := torch.empty(1), 5, True)
    assert out == 5
    finding = fault("undefined-value", padded_sum[(1,)], torch.ones(5), out, 5, False)
    assert (finding.location, finding.other_location) == (line_of(padded_sum, "store"), line_of(padded_sum, "load"))


@triton.jit
def masked_sum(x, out, count):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 8), tl.arange(0, 8) < count)))


def test_a_masked_load_fills_with_zeros_under_either_front_end():
    masked_sum[(1,)](torch.ones(5), out := torch.empty(1), 5)
    assert out == 5


@triton.jit
def write_id(out, spacing, factor):
    tl.store(out + tl.program_id(0) * spacing, tl.program_id(0) * factor)


def test_two_programs_write_different_values(fault, line_of):
    out = torch.zeros(2, dtype=torch.int32)
    write_id[(2,)](out, 1, 3)
    write_id[(2,)](out, 0, 0)
    finding = fault("race", write_id[(2,)], out, 0, 3)
    assert finding.location == finding.other_location == line_of(write_id, "tl.store")


@triton.jit
def shift_along(x, out, step):
    value = tl.load(x + 1 + tl.program_id(0) + step)
    tl.store(out + 1 + tl.program_id(0), value + 10)


@pytest.mark.parametrize("step", [-1, 1])
def test_a_program_reads_what_another_writes(fault, line_of, step):
    x = torch.arange(4.0)
    shift_along[(2,)](x, torch.empty(4), step)
    shift_along[(2,)](x, x, 0)
    finding = fault("race", shift_along[(2,)], x, x, step)
    assert {finding.location, finding.other_location} == {line_of(shift_along, "load"), line_of(shift_along, "store")}


@triton.jit
def far_row(table, out, row, width, TYPE: tl.constexpr):
    offset = row.to(TYPE) * width
    tl.store(out, tl.load(table + offset.to(tl.int64)))


@pytest.mark.parametrize("row", [2**21, 2**22])
def test_an_offset_that_wraps_even_if_it_lands_inside(fault, line_of, row):
    table, out = torch.empty(row + 1, 1024, dtype=torch.float16), torch.empty(1, dtype=torch.float16)
    table[0], table[row] = 1, 7
    far_row[(1,)](table, out, row, 1024, tl.int64)
    assert out == 7
    finding = fault("offset-overflow", far_row[(1,)], table, out, row, 1024, tl.int32)
    assert finding.location == line_of(far_row, "* width")


@triton.jit
def hashed(table, out, key):
    tl.store(out, tl.load(table + ((key * 1664525013) & 7)))


def test_a_hash_may_wrap():
    hashed[(1,)](torch.arange(8.0), out := torch.empty(1), 99)
    assert out == 99 * 1664525013 % 8


@triton.jit
def idle(out):
    pass


def test_the_grid_limit(fault, monkeypatch):
    idle[(255, 257)](None)
    assert fault("grid-limit", idle[(256, 256)], None).location.file == __file__.replace("test_errors", "conftest")
    monkeypatch.setenv("TRITON_ALL_BLOCKS_PARALLEL", "1")
    idle[(256, 256)](None)


@triton.jit
def count_to(out, end, step):
    position = 0
    while position != end:
        position += step
    tl.store(out, position)


@pytest.mark.parametrize("step", [0, 2])
def test_a_loop_that_never_ends(fault, line_of, step):
    count_to[(1,)](out := torch.empty(1, dtype=torch.int32), 3003, 3)
    assert fault("endless-loop", count_to[(1,)], out, 3003, step).location == line_of(count_to, "while")


@triton.jit
def lock(flag, RELEASES: tl.constexpr):
    while tl.atomic_cas(flag, 0, 1) == 1:
        pass
    if RELEASES:
        tl.atomic_xchg(flag, 0)


def test_a_lock_that_is_never_released(fault):
    lock[(3,)](flag := torch.zeros(1, dtype=torch.int32), True)
    assert fault("endless-loop", lock[(3,)], flag, False).program == (1, 0, 0)


@triton.jit
def divide(out, divisor):
    tl.store(out, 12 // divisor)


def test_a_quotient_by_zero_is_undefined(fault):
    divide[(1,)](out := torch.empty(1, dtype=torch.int32), 4)
    assert "zero" in fault("undefined-value", divide[(1,)], out, 0).message


@triton.jit
def mismatched(out):
    tl.store(out + tl.arange(0, 4), tl.arange(0, 8))


def test_what_the_front_end_refuses(values_only, line_of):
    """Only Ascend's refusal says something of Ascend."""
    with pytest.raises(ascend_sim.KernelFault if find_installation().is_ascend else ascend_sim.Unsupported) as caught:
        mismatched[(1,)](torch.empty(8))
    assert "{}:{}".format(*line_of(mismatched, "store")) in str(caught.value)
