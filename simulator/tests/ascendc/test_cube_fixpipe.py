"""Fixpipe and DataCopy from L0C, against what the reference of Ascend C says of them."""

import pytest
import torch

from .cube_steps import BF16, F16, F32, FB, I8, I32, L0C, L1, U8, numbers, nz

NO_QUANT, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8, VQF322B8, REQ8, VREQ8 = range(9)


def scale(factor, offset=0, signed=True):
    return torch.tensor(factor).view(torch.uint32).item() | (offset & 0x1FF) << 37 | signed << 46


def quantized(values, offset, dtype):
    limits = torch.iinfo(dtype)
    return (values.round().clamp(-256, 255) + offset).clamp(limits.min, limits.max).to(dtype)


@pytest.mark.parametrize("relu", [0, 1])
@pytest.mark.parametrize(
    ("of", "to", "mode"), [(F32, F32, NO_QUANT), (I32, I32, NO_QUANT), (F32, F16, F322F16), (F32, BF16, F322BF16)]
)
def test_a_row_major_result_has_exactly_its_columns(steps, of, to, mode, relu):
    sums = numbers(32, 48, dtype=of, largest=80000)
    steps.put(L0C, nz(sums, 16))
    steps.add("fixpipe", 37, 21, 32, 40, relu, mode, 0, 1, src=L0C, of=of, to=to)
    expected = torch.nn.functional.pad(sums[:21, :37], (0, 3, 0, 1))
    assert torch.equal(steps.run(22, 40, dtype=to), (expected.relu() if relu else expected).to(to))


@pytest.mark.parametrize("action", ["fixpipe", "copy_result"])
def test_several_matrices(steps, action):
    sums = numbers(2, 16, 32)
    steps.put(L0C, torch.stack([nz(matrix, 16) for matrix in sums]))
    if action == "fixpipe":
        steps.add("fixpipe", 32, 16, 16, 64, 0, NO_QUANT, 0, 2, 2, 32, src=L0C)
    else:
        steps.add("set_matrices", 2, 2, 32)
        steps.add("copy_result", 32, 16, 64, 16, NO_QUANT, 0, 0, 1, src=L0C)
    assert torch.equal(steps.run(16, 64, dtype=F32), torch.cat(tuple(sums), dim=1))


@pytest.mark.parametrize(
    ("to", "mode", "split", "widths"),
    [
        (F32, NO_QUANT, 0, [16] * 3),
        (F32, NO_QUANT, 1, [8] * 5),
        (F16, F322F16, 0, [16] * 3),
        (I8, QF322B8, 0, [32, 16]),
    ],
)
def test_the_strips_of_an_nz_result(steps, to, mode, split, widths):
    sums = numbers(32, 48)
    steps.put(L0C, nz(sums, 16))
    steps.add("fixpipe_nz", sum(widths), 24, 32, 50, 0, mode, scale(1.0), 1, 0, 0, 0, split, src=L0C, to=to)
    expected = torch.zeros(len(widths), 50 * 32 // to.itemsize, dtype=to)
    for index, strip in enumerate(sums[:24, : sum(widths)].split(widths, dim=1)):
        expected[index, : strip.numel()] = strip.flatten()
    assert torch.equal(steps.run(*expected.shape, dtype=to), expected)


def test_a_result_in_l1_is_always_nz(steps):
    sums = numbers(32, 48)
    steps.put(L0C, nz(sums, 16))
    steps.add("fixpipe_to_l1", 48, 32, 32, 32, 0, F322F16, 0, 1, dst=L1, src=L0C, to=F16)
    assert steps.holds(L1, nz(sums.half()))


@pytest.mark.parametrize("action", ["fixpipe", "copy_result"])
@pytest.mark.parametrize("per_column", [False, True])
@pytest.mark.parametrize(
    ("of", "to", "mode"), [(I32, F16, DEQF16), (F32, I8, QF322B8), (F32, U8, QF322B8), (I32, I8, REQ8)]
)
def test_scales(steps, action, per_column, of, to, mode):
    sums = numbers(16, 32, dtype=of, largest=700)
    factors = torch.arange(1, 33) / 16 if per_column else torch.full((32,), 0.5)
    # The chip drops the last 13 bits of a factor.
    scales = [scale(factor, -3, to != U8) | 0x1FFF for factor in factors.tolist()]
    steps.put(L0C, nz(sums, 16))
    steps.put(L1, torch.tensor(scales))
    types = {"src": L0C, "of": of, "to": to}
    if action == "fixpipe":
        action = "fixpipe_with_scales" if per_column else action
        steps.add(action, 32, 16, 16, 32, 0, mode + per_column, scales[0], 1, third=L1, **types)
    else:
        steps.add("copy_to_table", 1, 2, dst=FB, src=L1)
        steps.add("set_scales", dst=FB)
        steps.add("set_scale", scales[0])
        steps.add("set_matrices", 1, 0, 0)
        steps.add("copy_result", 32, 16, 32, 16, mode + per_column, 0, 0, 1, **types)
    expected = (sums * factors).half() if to == F16 else quantized(sums * factors, -3, to)
    assert torch.equal(steps.run(16, 32, dtype=to), expected)


def test_fixpipe_takes_the_scales_that_were_set_until_it_is_given_others(steps, fault):
    sums = numbers(16, 16, dtype=I32)
    fields = (16, 16, 16, 16, 0, VDEQF16, 0, 1)
    steps.put(L0C, sums)
    steps.put(L1, torch.tensor([scale(2.0)] * 16))
    steps.add("copy_to_table", 1, 1, dst=FB, src=L1)
    steps.add("set_scales", dst=FB)
    steps.add("fixpipe", *fields, src=L0C, of=I32, to=F16)
    assert torch.equal(steps.run(16, 16, dtype=F16), 2 * sums.half())
    steps.add("fixpipe_with_scales", *fields, src=L0C, third=L1, of=I32, to=F16)
    steps.add("fixpipe", *fields, src=L0C, of=I32, to=F16)
    fault("bad-parameter", steps.run)


def test_a_result_in_l1_may_overwrite_its_scales(steps):
    sums = numbers(16, 32, dtype=I32)
    steps.put(L0C, nz(sums, 16))
    steps.put(L1, torch.tensor([scale(2.0)] * 32))
    steps.add("fixpipe_to_l1", 32, 16, 16, 16, 0, VDEQF16, 0, 1, dst=L1, src=L0C, third=L1, of=I32, to=F16)
    assert steps.holds(L1, nz(2 * sums.half()))


def test_an_undefined_scale_spoils_its_column(steps, fault):
    steps.put(L0C, numbers(16, 16, dtype=I32))
    steps.put(L1, torch.tensor([scale(1.0)] * 15))
    steps.add("fixpipe_with_scales", 15, 16, 16, 16, 0, VDEQF16, 0, 1, src=L0C, third=L1, of=I32, to=F16)
    steps.run()
    steps.add("fixpipe_with_scales", 16, 16, 16, 16, 0, VDEQF16, 0, 1, src=L0C, third=L1, of=I32, to=F16)
    fault("undefined-value", steps.run)


@pytest.mark.parametrize("switch", [1, 2], ids=["SetAtomicAdd", "SetAtomicType"])
def test_fixpipe_adds_atomically(steps, switch):
    sums = numbers(16, 16)
    steps.put(L0C, sums)
    steps.add("add_atomically", 0)
    steps.add("add_atomically", switch)
    for _ in range(3):
        steps.add("fixpipe", 16, 16, 16, 16, 0, NO_QUANT, 0, 1, src=L0C)
    steps.add("add_atomically", 0)
    assert torch.equal(steps.run(16, 16, dtype=F32), 3 * sums)
