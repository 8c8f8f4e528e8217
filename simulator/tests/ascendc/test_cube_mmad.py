"""Mmad, against what the reference of Ascend C says of it."""

import pytest
import torch

from .cube_steps import BF16, BT, F16, F32, I4, I8, I32, L0A, L0B, L0C, L1, at, fractals, numbers, nz, pack_int4, zz

OPERANDS = {"dst": L0C, "src": L0A, "third": L0B}
FROM_ZERO, FROM_RESULT, FROM_BIAS_TABLE = (0, 0, 1), (0, 0, 0), (0, 1, 0)


def put_factors(steps, a, b, dtype):
    """The padding is not zero, so a product that uses it is wrong."""
    a, b = (pack_int4(a), pack_int4(b)) if dtype == I4 else (a, b)
    steps.put(L0A, torch.nn.functional.pad(a, (0, 32), value=3) if len(a) == 1 else zz(a, padding=3))
    steps.put(L0B, nz(b, padding=3))


def product(a, b):
    return (a.double() @ b.double().T).to(F32 if a.is_floating_point() else I32)


def read_result(read, like):
    """Returns the matrix in L0C, with its padding."""
    found = read(L0C, nz(like, 16))
    return found.permute(1, 2, 0, 3).flatten(2).flatten(0, 1)


def result_is(steps, expected):
    rows, columns = expected.shape
    defined = read_result(steps.defined, expected)[:rows, :columns].all()
    return defined and torch.equal(read_result(steps.get, expected)[:rows, :columns], expected)


@pytest.mark.parametrize("dtype", [F16, BF16, F32, I8, I4])
@pytest.mark.parametrize(("m", "n", "k"), [(30, 40, 70), (1, 33, 130), (16, 16, 64)])
def test_the_product(steps, dtype, m, n, k):
    a, b = numbers(m, k, dtype=dtype), numbers(n + 1, k, dtype=dtype)[1:]
    put_factors(steps, a, b, dtype)
    steps.add("mmad", m, n, k, *FROM_ZERO, of=dtype, **OPERANDS)
    assert result_is(steps, product(a, b))


@pytest.mark.parametrize("dtype", [F16, I8])
@pytest.mark.parametrize(
    ("action", "fields", "start"),
    [
        ("mmad", FROM_ZERO, "zero"),
        ("mmad", FROM_RESULT, "result"),
        ("mmad", (*FROM_ZERO, 0, 1), "result"),
        ("mmad", FROM_BIAS_TABLE, "first bias"),
        ("mmad_with_bias", FROM_RESULT, "second bias"),
    ],
)
def test_where_the_sum_starts(steps, dtype, action, fields, start):
    a, b = numbers(20, 32, dtype=dtype), numbers(32, 32, dtype=dtype)
    expected = product(a, b)
    old, biases = numbers(20, 32, dtype=expected.dtype, largest=99), numbers(2, 32, dtype=expected.dtype)
    put_factors(steps, a, b, dtype)
    steps.put(L0C, nz(old, 16))
    steps.put(BT, biases)
    steps.add(action, 20, 32, 32, *fields, of=dtype, fourth=at(BT, 128), **OPERANDS)
    starts = {"zero": 0, "result": old, "first bias": biases[0], "second bias": biases[1]}
    assert result_is(steps, expected + starts[start])


def test_integer_sums_saturate(steps):
    put_factors(steps, torch.ones(16, 32, dtype=I8), torch.ones(16, 32, dtype=I8), I8)
    steps.put(L0C, torch.full((16, 16), 2**31 - 5, dtype=I32))
    steps.add("mmad", 16, 16, 32, *FROM_RESULT, of=I8, **OPERANDS)
    assert result_is(steps, torch.full((16, 16), 2**31 - 1, dtype=I32))


def test_k_direction_align_pads_rows_of_floats_to_16(steps):
    a, b = numbers(32, 36), numbers(16, 36)
    steps.put(L0A, zz(torch.nn.functional.pad(a, (0, 12), value=3)))
    steps.put(L0B, nz(b))
    steps.add("mmad", 32, 16, 36, *FROM_ZERO, 1, **OPERANDS)
    assert result_is(steps, product(a, b))


@pytest.mark.parametrize(("mode", "quarters"), [((0, 0), [1, 2, 3, 6]), ((1, 0), [0, 0, 4, 8]), ((1, 1), [0, 0, 4, 4])])
def test_hf32_keeps_eleven_bits_of_fraction(steps, mode, quarters):
    put_factors(steps, (1 + torch.tensor([1, 2, 3, 6]) / 2**13)[:, None], torch.ones(1, 1), F32)
    steps.add("set_hf32", *mode)
    steps.add("mmad", 4, 1, 1, *FROM_ZERO, **OPERANDS)
    assert result_is(steps, (1 + torch.tensor(quarters) / 2**13)[:, None])


def test_the_sparse_product(steps):
    a, kept = numbers(20, 128, dtype=I8), numbers(32, 32, 2, dtype=I8)
    choices = torch.tensor([[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]])
    positions = choices[numbers(32, 32, dtype=I32) % 6]
    b = torch.zeros(32, 32, 4, dtype=I8).scatter(2, positions, kept).flatten(1)
    indices = (positions - torch.tensor([0, 1])).view(32, 16, 4)
    packed = (indices << torch.tensor([0, 2, 4, 6])).sum(-1).to(torch.uint8)
    steps.put(L0A, zz(a))
    steps.put(at(L1, 512), nz(kept.flatten(1)))
    steps.put(at(L1, 8192 + 128), nz(packed, 8))
    steps.add("load_sparse", 1, 4, dst=at(L0B, 1024), src=L1, third=at(L1, 8192), of=I8)
    steps.add("mmad_sparse", 20, 32, 128, *FROM_ZERO, dst=L0C, src=L0A, third=at(L0B, 1024), of=I8)
    assert result_is(steps, product(a, b))


def test_undefined_rows_and_columns_spoil_only_their_own_sums(steps):
    steps.put(L0A, numbers(5, 16, dtype=F16))
    steps.put(L0B, numbers(9, 16, dtype=F16))
    steps.add("mmad", 16, 16, 16, *FROM_ZERO, of=F16, **OPERANDS)
    expected = fractals(torch.ones(5, 9), 16).bool()[0, 0]
    assert torch.equal(steps.defined(L0C, torch.zeros(16, 16)), expected)


def test_the_padding_of_the_result_is_undefined(steps):
    put_factors(steps, numbers(16, 16, dtype=F16), numbers(16, 16, dtype=F16), F16)
    steps.add("mmad", 5, 9, 16, *FROM_ZERO, of=F16, **OPERANDS)
    assert steps.defined(L0C, torch.zeros(16, 16)).sum() == 5 * 9


@pytest.mark.parametrize(("start", "defined"), [(FROM_ZERO, 256), (FROM_RESULT, 0), (FROM_BIAS_TABLE, 0)])
def test_a_sum_from_an_undefined_start_is_undefined(steps, start, defined):
    put_factors(steps, numbers(16, 16, dtype=F16), numbers(16, 16, dtype=F16), F16)
    steps.add("mmad", 16, 16, 16, *start, of=F16, **OPERANDS)
    assert steps.defined(L0C, torch.zeros(16, 16)).sum() == defined


@pytest.mark.parametrize(("dtype", "factor", "defined"), [(I8, 0, 256), (I8, 1, 0), (F16, 0, 0)])
@pytest.mark.parametrize(("whole", "partial"), [(L0A, L0B), (L0B, L0A)])
def test_only_an_integer_zero_cancels_an_undefined_element(steps, dtype, factor, defined, whole, partial):
    width = 32 // dtype.itemsize
    steps.put(whole, torch.full((2, 16, width), factor, dtype=dtype))
    steps.put(partial, numbers(16, width, dtype=dtype))
    steps.add("mmad", 16, 16, 2 * width, *FROM_ZERO, of=dtype, **OPERANDS)
    assert steps.defined(L0C, torch.zeros(16, 16)).sum() == defined
