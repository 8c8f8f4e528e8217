"""Scalar code: undefined values, pointers and references, and flags that cores poll."""

import functools

import pytest
import torch

import ascend_sim

SOURCE = "machine_scalars.cpp"
# The compiler fills an unset variable with these bits.
UNSET = 0xAAAAAAAA - 2**32


@pytest.fixture
def kernels(load, simulation):
    return load(SOURCE, auto_sync=False)


@pytest.fixture
def line(line_in):
    return functools.partial(line_in, SOURCE)


@pytest.fixture
def x(simulation):
    return torch.arange(1.0, 129.0, device="npu")


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype, device="npu")


@pytest.mark.parametrize("use", [0, 1, 2], ids=["nothing", "stored in padding", "filled into padding"])
def test_an_undefined_value_may_be_read_if_it_is_discarded(kernels, x, use):
    out = zeros(8) + 1
    kernels.use_element[1](x, out, 8, use)
    assert out.tolist() == [1] * 8


USES = ["stored in a result", "added", "times 0", "a branch", "a branch that is never taken", "an address", "a count"]


@pytest.mark.parametrize("use", range(3, 10), ids=USES)
def test_an_undefined_value_may_not_be_used(kernels, x, fault, line, use):
    kernels.use_element[1](x, zeros(8), 7, use)
    finding = fault("undefined-value", kernels.use_element[1], x, zeros(8), 8, use)
    assert finding.location == line("GetValue(index);")


def test_a_launch_that_is_tried_again_has_its_effect_once(kernels, x):
    out = zeros(8) + 1
    kernels.use_element[1](x, out, 7, 4)
    assert out.tolist() == [9] * 8


def test_a_struct_may_have_undefined_padding_but_no_undefined_member(kernels, fault, line):
    out = zeros(1, dtype=torch.int64)
    tiling = torch.empty(4, dtype=torch.int32, device="npu")
    tiling[2:] = torch.tensor([5, 0])
    assert fault("undefined-value", kernels.copy_struct[1], tiling, out).location == line("// struct")
    tiling[0] = 2
    kernels.copy_struct[1](tiling, out)
    assert out.item() == 7


def test_an_increment_through_a_pointer_reads_first(kernels, fault, line):
    kernels.increment[1](zeros(1))
    assert fault("undefined-value", kernels.increment[1], torch.empty(1, device="npu")).location == line("// increment")


@pytest.mark.parametrize("is_wide", [False, True])
def test_a_member_that_was_never_set_may_not_be_compared(kernels, fault, line, is_wide):
    out = zeros(1)
    kernels.unset_member[1](out, 3, True, is_wide)
    assert out.item() == 3
    assert fault("undefined-value", kernels.unset_member[1], out, 3, False, is_wide).location == line("// loop")


def test_real_data_may_look_like_an_unset_variable(kernels):
    out = zeros(1, dtype=torch.int32)
    kernels.compare_data[1](torch.tensor([UNSET], dtype=torch.int32, device="npu"), out)
    assert out.item() == 1
    kernels.unset_member[1](zeros(1), UNSET, True, False)


@pytest.mark.parametrize(("how", "marker"), list(enumerate(["by reference", "by pointer", "by intrinsic"])))
def test_a_pointer_may_not_reach_into_the_next_buffer(kernels, x, fault, line, how, marker):
    kernels.reach_buffer[1](x, 63, how)
    assert fault("out-of-bounds", kernels.reach_buffer[1], x, 64, how).location == line(f"// {marker}")


def test_a_reference_may_not_leave_its_tensor(kernels, x, fault):
    kernels.reach_buffer[1](x, 127, 3)
    assert fault("out-of-bounds", kernels.reach_buffer[1], x, 1 << 20, 3).argument == "x"


def test_a_tensor_that_is_no_argument_is_reached_only_through_a_table(kernels, x, fault):
    other = zeros(8) + 9
    table = torch.tensor([other.data_ptr()], device="npu")
    out = zeros(1)
    kernels.reach_tensor[1](x, table, out, 7, True)
    assert out.item() == 9
    distance = (other.data_ptr() - x.data_ptr()) // 4
    fault("out-of-bounds", kernels.reach_tensor[1], x, table, out, distance, False)


def test_auto_sync_sees_references_but_not_intrinsics(kernels, load, fault):
    auto_synced = load(SOURCE, auto_sync=True)
    out = zeros(1)
    auto_synced.after_a_vector_call[1](out, 0)
    assert out.item() == 4
    fault("pipe-race", kernels.after_a_vector_call[1], out, 0)
    auto_synced.after_a_vector_call[1](out, 1)
    fault("pipe-race", auto_synced.after_a_vector_call[1], out, 2)


def test_cores_may_store_one_value_in_one_place_through_pointers(kernels, fault):
    out = zeros(16)
    kernels.write_same_place[3](out, 0)
    assert out[0] == 5
    fault("race", kernels.write_same_place[3], out, 1)


def test_a_cube_core_skips_scalars_in_ub_and_cannot_reach_l1(kernels, fault):
    out = zeros(1) + 1
    kernels.scalars_on_a_cube_core[1](out, False)
    assert out.item() == 0
    assert "only GM and UB" in fault("bad-parameter", kernels.scalars_on_a_cube_core[1], out, True).message


def test_a_flush_covers_both_views_of_a_line(kernels):
    both = zeros(16)
    kernels.two_views[1](both[:8], both[8:])
    assert both[::8].tolist() == [1, 2]


@pytest.fixture(params=[(0, False), (1, False), (0, True), (1, True)], ids=str)
def hand_over(request, kernels, x):
    """Either block may write, so either may run first. The flag is read through a tensor or through a pointer."""
    writer, is_raw = request.param

    def launch(mistake, flags):
        out = zeros(128)
        kernels.hand_over[2](x, zeros(128), flags, out, writer, is_raw, mistake)
        return out

    return launch


def test_a_flag_that_is_polled_through_the_cache_orders_two_cores(hand_over, x):
    assert torch.equal(hand_over(0, zeros(16, dtype=torch.int32)), x)


@pytest.mark.parametrize(
    ("mistake", "arguments"),
    [(1, {"workspace"}), (2, {"flags", "workspace"}), (3, {"flags"})],
    ids=["flag too soon", "no loop", "no flush"],
)
def test_a_poll_with_a_mistake_orders_nothing(hand_over, fault, mistake, arguments):
    assert fault("race", hand_over, mistake, zeros(16, dtype=torch.int32)).argument in arguments


@pytest.mark.parametrize("writer", [0, 1])
def test_a_poll_must_drop_its_cache_line(load, writer):
    with ascend_sim.simulate(max_loop_steps=1000):
        flags = zeros(16, dtype=torch.int32)
        with pytest.raises(ascend_sim.KernelFault) as caught:
            load(SOURCE).hand_over[2](zeros(128), zeros(128), flags, zeros(128), writer, False, 4)
    assert caught.value.finding.kind == ("endless-loop" if writer else "race")


def test_a_polled_flag_needs_a_first_value(hand_over, fault):
    fault("undefined-value", hand_over, 0, torch.empty(16, dtype=torch.int32, device="npu"))


def test_cores_may_all_wait_for_each_other_by_polling(kernels):
    out = zeros(4)
    kernels.gather_all[4](zeros(4), zeros(4, 1024, dtype=torch.int32), out)
    assert out.tolist() == [10] * 4
