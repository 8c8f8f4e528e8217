import gc
from unittest.mock import Mock

import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.usefixtures("values_only")


@triton.jit
def halve_or_triple(n):
    if n % 2 == 0:
        return n // 2
    return 3 * n + 1


@triton.jit
def collatz(out):
    n = tl.program_id(0)
    if n == 0:
        return
    steps = 0
    while n != 1:
        n = halve_or_triple(n)
        steps += 1
    tl.store(out + tl.program_id(0), steps)


def test_while_nested_calls_and_early_returns():
    collatz[(8,)](out := torch.full([8], -1, dtype=torch.int32))
    assert out.tolist() == [-1, 0, 1, 7, 2, 5, 8, 16]


@triton.jit
def fibonacci(out, start, stop):
    a, b = 0, 1
    for index in range(start, stop, -2):
        a, b = b, a + b
        tl.store(out + index, a)


def test_a_loop_counts_down_and_swaps_its_variables_at_once():
    fibonacci[(1,)](out := torch.zeros(9, dtype=torch.int32), 8, -1)
    assert out.tolist() == [5, 0, 3, 0, 2, 0, 1, 0, 1]


@triton.jit
def optional_bias(x, bias, out):
    value = tl.load(x)
    if bias is not None:
        value += tl.load(bias)
    tl.store(out, value)


@triton.jit
def truthy_bias(x, bias, out):
    value = tl.load(x)
    if bias:
        value += tl.load(bias)
    tl.store(out, value)


@pytest.mark.parametrize("kernel", [optional_bias, pytest.param(truthy_bias, marks=pytest.mark.ascend_front_end)])
@pytest.mark.parametrize(("bias", "expected"), [(None, 1), (torch.tensor(2.0), 3)])
def test_optional_pointers(kernel, bias, expected):
    kernel[(1,)](torch.tensor(1.0), bias, out := torch.empty(()))
    assert out == expected


@triton.jit
def through_addresses(addresses, out, index):
    source = tl.load(addresses + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0), tl.load(source + index))


def test_pointers_made_from_integers_are_followed_and_checked(fault):
    tensors, out = [torch.arange(4.0), torch.arange(4.0) + 10], torch.empty(2)
    addresses = torch.tensor([tensor.data_ptr() for tensor in tensors])
    through_addresses[(2,)](addresses, out, 3)
    assert out.tolist() == [3, 13]
    fault("out-of-bounds", through_addresses[(2,)], addresses, out, 4)
    fault("out-of-bounds", through_addresses[(1,)], torch.tensor([0]), out, 0)


@triton.jit
def column_sums(x, out, height, width, row_stride, column_stride):
    block = tl.make_block_ptr(x, (height, width), (row_stride, column_stride), (0, 0), (4, 8), (1, 0))
    sums = tl.zeros([8], tl.float32)
    for _ in range(0, height, 4):
        sums += tl.sum(tl.load(block, boundary_check=(0, 1), padding_option="zero"), 0)
        block = tl.advance(block, (4, 0))
    tl.store(tl.make_block_ptr(out, (width,), (1,), (0,), (8,), (0,)), sums, boundary_check=(0,))


def test_block_pointers_pad_and_advance():
    x = torch.arange(50.0).view(5, 10).T
    column_sums[(1,)](x, out := torch.empty(5), *x.shape, *x.stride())
    assert torch.equal(out, x.sum(0))


@triton.jit
def atomics(values, bins, largest):
    value = tl.load(values + tl.program_id(0) * 8 + tl.arange(0, 8))
    tl.atomic_add(bins + value % 3, 1, value != 0)
    tl.atomic_max(largest, tl.max(value.to(tl.float32) - 100))


def test_atomics_accumulate_lanes_that_share_an_address():
    bins, largest = torch.zeros(3, dtype=torch.int32), torch.tensor(-torch.inf)
    atomics[(4,)](torch.arange(32, dtype=torch.int32), bins, largest)
    assert (bins.tolist(), largest) == ([10, 11, 10], -69)


@triton.jit
def last_goes_first(turn, order):
    while tl.atomic_add(turn, 0) != tl.num_programs(0) - 1 - tl.program_id(0):
        pass
    tl.store(order, tl.load(order) * 10 + tl.program_id(0))
    tl.atomic_add(turn, 1)


def test_a_program_may_wait_for_a_later_one():
    last_goes_first[(4,)](torch.zeros(1, dtype=torch.int32), order := torch.zeros(1, dtype=torch.int32))
    assert order == 3210


@triton.jit
def chatty(x):
    value = tl.load(x + tl.arange(0, 2))
    tl.device_print("value", value)
    tl.device_assert(value > 0, "must be positive")


def test_device_print_and_device_assert(fault, line_of, capsys):
    chatty[(1,)](torch.tensor([3, 4]))
    assert "[3 4]" in capsys.readouterr().out
    finding = fault("assertion", chatty[(1,)], torch.tensor([3, 0]))
    assert "must be positive" in finding.message
    assert finding.location == line_of(chatty, "device_assert")


@triton.jit
def hinted(out):
    for half in tl.parallel(0, 2):
        lanes = half * 4 + tl.arange(0, 4)
        tl.compile_hint(lanes, "any")
        tl.store(out + lanes, lanes)


@pytest.mark.filterwarnings("ignore:removed-name")
def test_hints_change_nothing():
    hinted[(1,)](out := torch.empty(8, dtype=torch.int32))
    assert out.tolist() == list(range(8))


@triton.jit
def partly_run(x, FLAG: tl.constexpr):
    if tl.load(x) < 0:
        tl.store(x, 5)
    if FLAG:
        tl.store(x, 6)


def test_coverage_names_what_never_ran(values_only, line_of):
    coverage = values_only.coverage
    partly_run[(1,)](torch.tensor([1]), False)
    assert coverage.lines_never_run() == [line_of(partly_run, "5)"), line_of(partly_run, "6)")]
    assert coverage.branches_never_taken() == [(line_of(partly_run, "< 0"), "true")]
    partly_run[(1,)](torch.tensor([-1]), True)
    assert (coverage.lines_never_run(), coverage.branches_never_taken()) == ([], [])


@pytest.mark.parametrize(
    ("address_of", "searches"), [(lambda x: x.data_ptr(), 0), (lambda x: x.untyped_storage().data_ptr(), 1)]
)
def test_a_table_of_pointers_needs_at_most_one_search_of_the_heap(monkeypatch, address_of, searches):
    tensors = [torch.full([1], float(number)) for number in range(100)]
    addresses = torch.tensor([address_of(tensor) for tensor in tensors])
    gc.collect()
    get_objects = Mock(wraps=gc.get_objects)
    monkeypatch.setattr(gc, "get_objects", get_objects)
    through_addresses[(100,)](addresses, out := torch.empty(100), 0)
    assert out.tolist() == list(range(100))
    assert get_objects.call_count == searches
