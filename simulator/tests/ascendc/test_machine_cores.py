"""Order between cores, unit flags, and what a core knows about its launch."""

import functools

import pytest
import torch

from ascend_sim import Unsupported

SOURCE = "machine_cores.cpp"


@pytest.fixture
def kernels(load, simulation):
    return load(SOURCE)


@pytest.fixture
def line(line_in):
    return functools.partial(line_in, SOURCE)


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype, device="npu")


def tiles(count):
    return torch.arange(count * 64.0, device="npu").view(count, 64)


@pytest.mark.parametrize(("unit_flag", "uses_event"), [(3, 0), (0, 1)])
def test_unit_flags_or_events_order_mmad_and_fixpipe(kernels, unit_flag, uses_event):
    out = zeros(2, 256)
    kernels.two_products[1](out, unit_flag, unit_flag, uses_event)
    assert out.tolist() == [[16] * 256, [32] * 256]


def test_auto_sync_does_nothing_on_a_cube_core(kernels, fault, line):
    finding = fault("pipe-race", kernels.two_products[1], zeros(2, 256), 0, 0, 0)
    assert (finding.other_location, finding.location) == (line("// mmad"), line("// fixpipe"))
    assert "M_FIX" in finding.message


@pytest.mark.parametrize(("mmad_flag", "fixpipe_flag", "marker"), [(2, 3, "// fixpipe"), (3, 2, "// mmad")])
def test_a_unit_flag_that_is_never_handed_over(kernels, fault, line, mmad_flag, fixpipe_flag, marker):
    finding = fault("deadlock", kernels.two_products[1], zeros(2, 256), mmad_flag, fixpipe_flag, 0)
    assert finding.location == line(marker)


def test_a_cube_core_hands_its_results_to_its_vector_cores(kernels):
    out = zeros(4, 2, 64)
    kernels.hand_over[2](out, zeros(2, 256), 0)
    assert out.tolist() == [[[16] * 64, [32] * 64]] * 4


@pytest.mark.parametrize(
    ("mistake", "first", "second", "advice"),
    [(1, "// fixpipe", "// copy in", "<2, PIPE_FIX>"), (3, "// copy in", "// fixpipe", "<2, PIPE_MTE2>")],
)
def test_a_cross_core_flag_covers_only_the_earlier_work_of_its_pipe(
    kernels, fault, line, mistake, first, second, advice
):
    finding = fault("race", kernels.hand_over[2], zeros(4, 2, 64), zeros(2, 256), mistake)
    assert (finding.other_location, finding.location) == (line(first), line(second))
    assert advice in finding.message


def test_a_deadlock_says_what_each_core_waits_for(kernels, fault, line):
    message = fault("deadlock", kernels.hand_over[2], zeros(4, 2, 64), zeros(2, 256), 2).message
    assert f"At {line('// cube waits')}, the cube core of block 0 waits for cross-core flag 4" in message
    assert f"At {line('// vector waits')}, vector core 0 of block 0 waits for cross-core flag 3" in message
    assert "3 more cores wait there" in message


def test_a_cube_core_waits_for_both_vector_cores(kernels, fault):
    message = fault("deadlock", kernels.hand_over[1], zeros(2, 2, 64), zeros(1, 256), 4).message
    assert "flag 4 from vector core 1 of block 0" in message


def test_a_cross_core_flag_counts_up_to_15(kernels, fault, line):
    kernels.count_flags[1](15, 15, 15)
    finding = fault("unpaired-flag", kernels.count_flags[1], 16, 16, 16)
    assert finding.location == line("// counted set")
    assert "16 times" in finding.message


def test_a_cross_core_flag_that_is_left_set(kernels, fault):
    assert "vector core 1 of block 0 ends" in fault("unpaired-flag", kernels.count_flags[1], 1, 1, 0).message
    assert "ends without setting it" in fault("unpaired-flag", kernels.bad_flag[1], 3).message


@pytest.mark.parametrize(("mistake", "words"), [(1, "mode 4"), (2, "PIPE_S")])
def test_cross_core_flags_that_the_chip_does_not_have(kernels, fault, mistake, words):
    assert words in fault("bad-parameter", kernels.bad_flag[1], mistake).message


WAYS = {
    "GroupBarrier": 8,
    "SyncAll of all cores": 1,
    "SyncAll": 2,
    "mode 0": 3,
    "mode 1": 4,
    "SyncAll in GM": 5,
    "IBSet": 6,
}


@pytest.mark.parametrize("way", WAYS)
def test_ways_to_order_vector_cores(kernels, way):
    x = tiles(6)
    out = zeros(6, 64)
    kernels.exchange[3](x, out, zeros(6, 64), zeros(6, 8, dtype=torch.int32), WAYS[way])
    assert torch.equal(out, x[[1, 0, 3, 2, 5, 4]] if way == "mode 1" else x.roll(-2, 0))


@pytest.mark.parametrize("how", [0, 7], ids=["nothing", "mode 1"])
def test_blocks_that_nothing_orders_race(kernels, fault, how):
    finding = fault("race", kernels.exchange[3], tiles(6), zeros(6, 64), zeros(6, 64), None, how)
    assert finding.argument == "workspace"
    assert "SyncAll" in finding.message


def test_a_group_barrier_orders_only_the_cores_that_arrive(kernels, fault):
    flags = zeros(6, 8, dtype=torch.int32)
    assert fault("race", kernels.exchange[3], tiles(6), zeros(6, 64), zeros(6, 64), flags, 9).argument == "workspace"


@pytest.mark.parametrize("how", [5, 6])
def test_the_workspace_of_a_software_barrier_must_be_zero_and_long_enough(kernels, fault, how):
    arguments = (tiles(6), zeros(6, 64), zeros(6, 64))
    fault("bad-parameter", kernels.exchange[3], *arguments, zeros(6, 8, dtype=torch.int32) + 1, how)
    fault("out-of-bounds", kernels.exchange[3], *arguments, zeros(5, 8, dtype=torch.int32), how)


def test_blocks_may_write_one_place_only_in_turn_or_with_one_value(kernels, fault):
    x = tiles(3)
    out = zeros(64)
    kernels.overwrite[3](x, out, zeros(3, 8, dtype=torch.int32), 1)
    assert torch.equal(out, x[2])
    kernels.overwrite[3](torch.ones_like(x), out, None, 0)

    almost_ones = torch.ones_like(x)
    almost_ones[2, 37] = 2
    assert fault("race", kernels.overwrite[3], almost_ones, out, None, 0).index == (37,)


def test_a_harmless_write_does_not_hide_the_one_that_it_repeats(kernels, fault):
    kernels.clear_then_fill[1](zeros(64), tiles(1), zeros(64))
    fault("race", kernels.clear_then_fill[2], zeros(64), tiles(1), zeros(64))


def test_more_blocks_than_cores_run_in_waves_and_cannot_meet(kernels, fault, simulation):
    out = zeros(64)
    kernels.overwrite[500](zeros(500, 64) + 1, out, None, 0)
    assert out.tolist() == [1] * 64
    kernels.meet[8]()
    assert "500 blocks" in fault("deadlock", kernels.meet[500]).message


@pytest.mark.parametrize("writer", [0, 1])
def test_a_flag_that_is_polled_past_the_cache_orders_two_cores(kernels, fault, writer):
    out = zeros(1, dtype=torch.int32)
    kernels.publish[2](zeros(2, dtype=torch.int32), out, writer, 0)
    assert out.item() == 42
    assert fault("race", kernels.publish[2], zeros(2, dtype=torch.int32), out, writer, 1).index == (1,)
    assert fault("race", kernels.publish[2], zeros(2, dtype=torch.int32), out, writer, 2).index == (0,)


def test_other_ways_to_poll_are_inconclusive(kernels):
    with pytest.raises(Unsupported, match="a flag that a copy reads or writes"):
        kernels.poll[2](zeros(64) + 1, zeros(64))


@pytest.mark.parametrize("is_pair", [False, True])
def test_a_software_barrier_overwrites_its_buffer(kernels, fault, is_pair):
    kernels.lend_buffer[1](zeros(8, dtype=torch.int32), zeros(64), 1, is_pair)
    fault("undefined-value", kernels.lend_buffer[1], zeros(8, dtype=torch.int32), zeros(64), 0, is_pair)


def test_what_each_core_knows_about_its_launch(kernels):
    out = zeros(6, 8, dtype=torch.int64)
    kernels.introduce[2](out, zeros(8))
    assert out[3:, :5].tolist() == [[1, 2, 0, 1, 1], [2, 2, 0, 2, 2], [3, 2, 1, 2, 2]]
    assert out[:, 5].tolist() == [16 << 20] * 6
