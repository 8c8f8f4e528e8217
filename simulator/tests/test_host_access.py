"""What host code may do with a tensor that is only partly written, and what it may not."""

import copy as copying

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim

pytestmark = pytest.mark.usefixtures("values_only")

# In int8, these two values are the bytes of the poison.
LIKE_POISON = torch.tensor([-11, 127, -11, 127], dtype=torch.int8)


@triton.jit
def count_up(out, count):
    lanes = tl.arange(0, 8)
    tl.store(out + lanes, lanes + 1, lanes < count)


@triton.jit
def total(x, out, count):
    lanes = tl.arange(0, 8)
    tl.store(out, tl.sum(tl.load(x + lanes, lanes < count, other=0).to(tl.float32)))


@triton.jit
def copy(x, out):
    lanes = tl.arange(0, 8)
    tl.store(out + lanes, tl.load(x + lanes))


def _counted(count, dtype=torch.int32):
    count_up[(1,)](out := torch.empty(8, dtype=dtype, device="npu"), count)
    return out


def _total(x, count=8):
    total[(1,)](x, out := torch.empty(1), count)
    return out.item()


def _assert_true(condition):
    assert condition


CHECKS = [
    lambda x: ((x - torch.arange(1, 9)).abs() > 1e30).sum().item() == 0,
    lambda x: (x.cpu() != -1).all(),
    lambda x: not (x.float() - 1).pow(2).mean().sqrt() > 1e30,
]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int8, torch.bfloat16])
def test_an_assertion_on_an_unwritten_tail_is_an_error(fault, dtype):
    _assert_true((_counted(8, dtype) != 0).all())
    finding = fault("undefined-value", _assert_true, (_counted(4, dtype) != 0).all())
    assert finding.argument == "out"
    assert finding.location.file == __file__


@pytest.mark.parametrize("check", CHECKS)
def test_any_other_conclusion_is_a_warning(values_only, check):
    assert check(_counted(8, torch.float32))
    assert values_only.findings == []
    with pytest.warns(ascend_sim.KernelWarning, match="left elements of `out` unwritten"):
        bool(check(_counted(4, torch.float32)))


def test_an_assertion_that_the_written_part_may_settle_is_only_a_warning():
    with pytest.warns(ascend_sim.KernelWarning, match="unwritten"):
        assert _counted(4).max() > 0


def test_two_outputs_do_not_agree_where_neither_was_written(fault):
    torch.testing.assert_close(_counted(8), _counted(8))
    fault("undefined-value", torch.testing.assert_close, _counted(4).cpu(), _counted(4).cpu())


def test_an_unwritten_float_does_not_silently_pass_for_an_expected_nan():
    expected = torch.tensor([1, 2, 3, 4] + [torch.nan] * 4)
    with pytest.warns(ascend_sim.KernelWarning, match="assert_close"):
        torch.testing.assert_close(_counted(4, torch.float32), expected, equal_nan=True)


def test_a_kernels_copy_is_followed_through_arithmetic(fault):
    copy[(1,)](_counted(4), out := torch.zeros(8, dtype=torch.int32))
    _assert_true((out != -1)[:4].all())
    fault("undefined-value", _assert_true, (out != -1).all())


@pytest.mark.parametrize("dtype", [torch.int32, torch.int8, torch.float32, torch.bfloat16])
def test_unwritten_padding_may_be_sliced_masked_and_printed(values_only, dtype):
    out = _counted(4, dtype)
    expected = torch.arange(1, 9)
    is_valid = expected < 5
    error = (out - expected).abs()
    assert error[:4].max() == 0
    assert error[is_valid].max() == 0
    assert torch.where(is_valid, error, 0).max() == 0
    assert ((out == expected) | ~is_valid).all()
    assert (out == 1).any()
    assert not (out > 1).all()
    assert f"{out} {error.max()}"
    is_wrong = error > 0
    is_wrong[4:] = False
    assert not is_wrong.any()
    count_up[(1,)](out, 8)
    assert (out == expected).all()
    assert values_only.findings == []


@pytest.mark.parametrize("dtype", [torch.int32, torch.int8, torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "duplicate",
    [
        lambda x: x.clone(),
        lambda x: x[torch.arange(8)],
        lambda x: torch.empty_like(x).copy_(x),
        lambda x: torch.empty_like(x).data.copy_(x),
        copying.deepcopy,
    ],
)
def test_a_partly_written_cache_equals_its_copy(values_only, dtype, duplicate):
    cache = _counted(2, dtype)
    expected = duplicate(cache)
    for each in (cache, expected):
        count_up[(1,)](each, 4)
    torch.testing.assert_close(cache, expected, equal_nan=True)
    assert dtype.is_floating_point or (cache == expected).all()
    assert values_only.findings == []


def _through_numpy(x):
    x.numpy()[4:] = LIKE_POISON.numpy()


def _through_a_parameter(x):
    parameter = torch.nn.Parameter(torch.zeros(1), requires_grad=False)
    parameter.data = x
    parameter[4:] = LIKE_POISON


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.data[4:].copy_(LIKE_POISON),
        lambda x: x.detach()[4:].copy_(LIKE_POISON),
        lambda x: x.index_copy_(0, torch.arange(4, 8), LIKE_POISON),
        lambda x: x.view(torch.int32)[1:].copy_(LIKE_POISON.view(torch.int32)),
        lambda x: (x[4::2].fill_(-11), x[5::2].fill_(127)),
        lambda x: torch.from_dlpack(x)[4:].copy_(LIKE_POISON),
        _through_numpy,
        _through_a_parameter,
    ],
)
def test_bytes_that_the_host_wrote_are_real_values(write):
    write(buffer := _counted(4, torch.int8))
    assert _total(buffer) == 10 + 232


def test_a_host_write_leaves_the_other_bytes_never_written(fault):
    buffer = torch.empty(8, dtype=torch.int8)
    buffer[:4] = LIKE_POISON
    buffer[4].zero_()
    assert _total(buffer, 5) == 232
    assert fault("undefined-value", _total, buffer).index == (5,)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.empty(0).resize_(8),
        lambda: torch.empty(0, dtype=torch.int8).resize_(8),
        lambda: torch.zeros(1).new(8),
        lambda: torch.empty(2, 4, dtype=torch.int32).t().reshape(-1),
    ],
)
def test_other_ways_to_get_never_written_memory(fault, make):
    fault("undefined-value", _total, make())
    assert _total(make().fill_(1)) == 8


def test_new_still_takes_values():
    assert _total(torch.zeros(1).new([2] * 8)) == 16


def test_a_comparison_may_name_its_two_sides(fault):
    torch.testing.assert_close(actual=_counted(8), expected=_counted(8))
    fault("undefined-value", torch.testing.assert_close, actual=_counted(4).cpu(), expected=_counted(4).cpu())


def test_an_assertion_may_run_over_several_lines(fault, module_from):
    check = module_from("def check(out):\n    assert (\n        (out != 0).all().item()\n    ), 'zero'")["check"]
    check(_counted(8))
    fault("undefined-value", check, _counted(4))


@triton.jit
def total_by_address(addresses, out):
    x = tl.load(addresses).to(tl.pointer_type(tl.int8))
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 4)).to(tl.int32)))


def test_real_bytes_that_look_like_poison_may_be_reached_by_their_address():
    x = torch.empty(4, dtype=torch.int8, device="npu").copy_(LIKE_POISON)
    out = torch.zeros(1, dtype=torch.int32, device="npu")
    total_by_address[(1,)](torch.tensor([x.data_ptr()], device="npu"), out)
    assert out.item() == 232


@triton.autotune([triton.Config({"COUNT": 8}), triton.Config({"COUNT": 4})], key=[])
@triton.jit
def count_and_flag(out, flag, COUNT: tl.constexpr):
    lanes = tl.arange(0, 8)
    tl.store(out + lanes, lanes + 1, lanes < COUNT)
    tl.store(flag, 1)


def test_a_gap_that_only_a_later_autotune_config_leaves_is_found(fault):
    out, flag = (torch.empty(size, dtype=torch.int32, device="npu") for size in (8, 1))
    count_and_flag[(1,)](out, flag)
    fault("undefined-value", _assert_true, (out >= 0).all())
