"""Never-written memory may be copied, by a kernel or by torch. It stays never written, and is reported when used."""

import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.usefixtures("values_only")

DTYPES = [torch.float32, torch.bfloat16, torch.int64, torch.int16, torch.int8]


@triton.jit
def copy(x, out, count):
    lanes = tl.arange(0, 8)
    tl.store(out + lanes, tl.load(x + lanes, lanes < count), lanes < count)


@triton.jit
def total(x, out, count):
    lanes = tl.arange(0, 8)
    tl.store(out, tl.sum(tl.load(x + lanes, lanes < count, other=0).to(tl.float32)))


def _half_written(dtype):
    """The first value has the bits of the poison in int8."""
    copy[(1,)](torch.tensor([-11, 2, 3, 16]).to(dtype), buffer := torch.empty(8, dtype=dtype), 4)
    return buffer


def _check_half_written(fault, buffer):
    total[(1,)](buffer, out := torch.empty(1), 4)
    assert out == 10
    assert fault("undefined-value", total[(1,)], buffer, out, 8).index == (4,)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("make", [torch.empty, torch.zeros])
def test_a_kernel_copies_a_partly_written_buffer(fault, dtype, make):
    copy[(1,)](_half_written(torch.float32), duplicate := make(8, dtype=dtype), 8)
    _check_half_written(fault, duplicate)
    copy[(1,)](torch.ones(8), duplicate, 8)
    total[(1,)](duplicate, out := torch.empty(1), 8)
    assert out == 8


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "move",
    [
        lambda x: x.npu(),
        lambda x: x.clone(),
        lambda x: x.to("npu", torch.float16),
        lambda x: x.int().npu().cpu(),
        lambda x: x.view(2, 4).T.contiguous().T.contiguous().view(8),
    ],
)
def test_torch_copies_a_partly_written_buffer(fault, dtype, move):
    _check_half_written(fault, move(_half_written(dtype)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.int32])
def test_torch_copies_it_into_another_tensor(fault, dtype):
    _check_half_written(fault, torch.zeros(8, dtype=dtype).copy_(_half_written(dtype)))


def test_floats_stay_never_written_through_any_copy(fault):
    buffer = _half_written(torch.float32)
    _check_half_written(fault, torch.cat([buffer[:2], buffer[torch.arange(2, 8)]]))


def test_integers_stay_never_written_when_joined(fault):
    buffer = _half_written(torch.int32)
    _check_half_written(fault, torch.cat([buffer[:2], buffer[2:]]))


def test_bytes_that_torch_wrote_are_never_taken_for_poison():
    values = torch.empty(8, dtype=torch.int8).fill_(-11)
    total[(1,)](values.npu().float(), out := torch.empty(1), 8)
    assert out == -88


@pytest.mark.parametrize(
    "conclude",
    [
        lambda x: (x >= 0).all(),
        lambda x: x.cpu().max(),
        lambda x: x[-1].item(),
        lambda x: torch.equal(x, torch.zeros_like(x)),
        lambda x: torch.testing.assert_close(x, torch.zeros_like(x)),
    ],
)
def test_the_host_relies_on_the_copy(values_only, fault, line_of, conclude):
    source = _half_written(torch.int32)
    copy[(1,)](source, duplicate := torch.zeros(8, dtype=torch.int32, device="npu"), 8)
    assert duplicate[:4].sum() == 10
    assert duplicate.tolist()[:4] == [-11, 2, 3, 16]
    assert torch.equal(duplicate, source)
    assert "16" in repr(duplicate)
    finding = fault("undefined-value", conclude, duplicate)
    assert finding.location == line_of(copy, "tl.store")
    assert values_only.findings == [finding]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_test_that_lets_nan_pass_does_not_pass_on_the_copy(fault, dtype):
    copy[(1,)](_half_written(dtype), duplicate := torch.zeros(8, dtype=dtype), 8)
    error = (duplicate - torch.zeros(8, dtype=dtype)).abs()
    assert not (error[:4] > 100).any()
    fault("undefined-value", lambda: (error > 100).any())


@triton.jit
def in_two_steps(x, staged, doubled, out, steps, shift):
    lanes = tl.arange(0, 8)
    for step in range(steps):
        half = step * 4 + tl.arange(0, 4)
        tl.store(staged + half, tl.load(x + half))
        tl.store(doubled + lanes, tl.load(staged + lanes) * 2)
        tl.store(out + half, tl.load(doubled + (half + shift) % 8))


def test_a_computed_undefined_value_may_pass_through_memory_but_not_stay(fault, line_of):
    x = torch.arange(8.0)
    in_two_steps[(1,)](x, torch.empty(8), torch.empty(8), out := torch.empty(8), 2, 0)
    assert out.equal(2 * x)
    left = fault("undefined-value", in_two_steps[(1,)], x, torch.empty(8), torch.zeros(8), out, 1, 0)
    assert left.location == line_of(in_two_steps, "* 2")
    copied = fault("undefined-value", in_two_steps[(1,)], x, torch.empty(8), torch.zeros(8), out, 2, 4)
    assert copied.location == line_of(in_two_steps, "tl.store(out")


@triton.jit
def rectify(x, out):
    value = tl.load(x)
    tl.store(out, tl.where(value > 0, value, 0))


def test_a_choice_that_rests_on_never_written_memory_is_no_copy(fault):
    fault("undefined-value", rectify[(1,)], torch.empty(1, dtype=torch.int32), torch.empty(1, dtype=torch.int32))
