"""Order between the pipes of one core: flags, barriers, auto-sync and queues."""

import functools

import pytest
import torch

pytestmark = pytest.mark.usefixtures("simulation")
SOURCE = "machine_pipes.cpp"


@pytest.fixture
def kernels(load):
    return load(SOURCE, auto_sync=False)


@pytest.fixture
def auto_synced(load):
    return load(SOURCE, auto_sync=True)


@pytest.fixture
def line(line_in):
    return functools.partial(line_in, SOURCE)


@pytest.fixture
def x(simulation):
    return torch.arange(256.0, device="npu")


@pytest.fixture
def out(simulation):
    return torch.zeros(256, device="npu")


def test_flags_and_barriers_order_the_pipes(kernels, x, out):
    kernels.by_flags[1](x, out, 0)
    assert torch.equal(out[:128], 2 * x[:128] + 1)


@pytest.mark.parametrize(
    ("missing", "first", "second", "advice"),
    [
        (1, "// load", "// double", "SetFlag<HardEvent::MTE2_V>"),
        (2, "// double", "// add one", "PipeBarrier<PIPE_V>"),
        (3, "// add one", "// store", "SetFlag<HardEvent::V_MTE3>"),
        (4, "// double", "// load", "SetFlag<HardEvent::V_MTE2>"),
        (5, "// store", "// add one", "SetFlag<HardEvent::MTE3_V>"),
    ],
)
def test_a_race_names_both_lines_and_what_would_order_them(
    kernels, x, out, fault, line, missing, first, second, advice
):
    finding = fault("pipe-race", kernels.by_flags[1], x, out, missing)
    assert (finding.other_location, finding.location) == (line(first), line(second))
    assert advice in finding.message


def test_order_is_transitive_and_copies_of_one_pipe_may_overlap(kernels, x, fault):
    kernels.transitive[1](x, 0)
    assert "PipeBarrier<PIPE_MTE2>" in fault("pipe-race", kernels.transitive[1], x, 1).message


def test_only_an_exact_repeat_of_a_copy_needs_no_barrier(kernels, out, fault):
    kernels.load_twice[1](out, 0)
    # All of `out` is 0, so equal values are not enough.
    fault("pipe-race", kernels.load_twice[1], out, 8)


def test_the_end_of_a_pipe_finishes_its_work(kernels, x, fault):
    kernels.reuse_pipe[1](x, 0)
    fault("pipe-race", kernels.reuse_pipe[1], x, 1)


def test_a_pool_holds_only_as_many_buffers_as_its_type_says(kernels, fault):
    kernels.fill_pool[1](3)
    assert "at most 3 buffers" in fault("queue-misuse", kernels.fill_pool[1], 4).message


def test_a_flag_covers_only_earlier_instructions(kernels, x, fault):
    kernels.flag_too_soon[1](x, 0)
    fault("pipe-race", kernels.flag_too_soon[1], x, 1)


def test_races_are_exact_to_the_byte(kernels, fault):
    kernels.interleaved[1](9)
    assert "byte 40 of UB" in fault("pipe-race", kernels.interleaved[1], 10).message


def test_a_vector_instruction_may_overwrite_what_an_earlier_one_reads(kernels, x, simulation):
    kernels.overwrite_source[1](x)
    assert not simulation.findings


@pytest.mark.parametrize(("missing", "advice"), [(1, "MTE2_S"), (2, "S_MTE3")])
def test_the_scalar_unit_needs_flags_unless_auto_sync_is_on(kernels, auto_synced, x, out, fault, missing, advice):
    kernels.through_scalar[1](x, out, 0, 0)
    assert advice in fault("pipe-race", kernels.through_scalar[1], x, out, missing, 0).message
    auto_synced.through_scalar[1](x[8:], out, missing, 0)
    assert out[:64].tolist() == [9] * 64


def test_auto_sync_does_not_see_raw_pointers(auto_synced, x, out, fault):
    auto_synced.through_scalar[1](x[8:], out, 0, 1)
    assert out[0] == 9
    fault("pipe-race", auto_synced.through_scalar[1], x, out, 1, 1)


def test_auto_sync_adds_vector_barriers_but_no_flags_between_copies_and_vectors(auto_synced, x, out, fault):
    auto_synced.by_flags[1](x, out, 2)
    for missing in (1, 3, 4, 5):
        fault("pipe-race", auto_synced.by_flags[1], x, out, missing)


def test_the_intrinsics_order_pipes_too(kernels, x, out, fault):
    kernels.by_intrinsics[1](-x, out, 0)
    assert torch.equal(out[:64], x[:64] + 1)
    fault("pipe-race", kernels.by_intrinsics[1], x, out, 1)


@pytest.mark.parametrize(
    ("sets", "waits", "event", "kind", "marker", "words"),
    [
        (2, 2, 0, "unpaired-flag", "// set", "still set from"),
        (1, 0, 0, "unpaired-flag", "// set", "when the kernel ends"),
        (1, 2, 0, "deadlock", "// wait", "flag 0 of HardEvent::V_MTE2"),
        (1, 1, 8, "bad-parameter", "// set", "from 0 to 7"),
    ],
)
def test_flags_come_in_pairs(kernels, fault, line, sets, waits, event, kind, marker, words):
    kernels.pair_flags[1](1, 1, 7)
    finding = fault(kind, kernels.pair_flags[1], sets, waits, event)
    assert finding.location == line(marker)
    assert words in finding.message


def test_a_wait_may_be_issued_before_its_set(kernels, x, out):
    kernels.early_wait[1](-x, out, 0)
    assert torch.equal(out[:64], x[:64])


@pytest.mark.parametrize("variant", [1, 2])
def test_a_set_that_depends_on_its_own_wait_is_a_deadlock(kernels, x, out, fault, line, variant):
    assert fault("deadlock", kernels.early_wait[1], x, out, variant).location == line("// early")


def test_work_that_queues_behind_an_early_wait_is_a_deadlock(kernels, x, out, fault):
    assert "before its SetFlag" in fault("deadlock", kernels.early_wait[1], x, out, 3).message


def test_queues_order_their_producer_and_their_consumer(kernels, x, out, fault):
    kernels.by_queues[1](x, out, 0)
    assert torch.equal(out, x + 1)
    assert "MTE2_V" in fault("pipe-race", kernels.by_queues[1], x, out, 1).message
    assert "V_MTE2" in fault("pipe-race", kernels.by_queues[1], x, out, 2).message


def test_bound_queues(kernels, x, out):
    kernels.by_bound_queues[1](x, out)
    assert torch.equal(out, x)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (1, "Call InitBuffer"),
        (2, "no free buffer"),
        (3, "no tensor in the queue"),
        (4, "does not come from this queue"),
        (5, "full queue of depth 1"),
        (6, "still in the queue"),
        (7, "already been freed"),
    ],
)
def test_misuse_of_a_queue(kernels, fault, misuse, words):
    kernels.misuse_queue[1](0)
    assert words in fault("queue-misuse", kernels.misuse_queue[1], misuse).message


def test_a_tensor_that_is_left_in_a_queue_leaves_a_flag_set(kernels, fault):
    assert "EnQue sets" in fault("unpaired-flag", kernels.misuse_queue[1], 8).message


def test_queues_can_run_out_of_event_ids(kernels, fault):
    kernels.many_queues[1](1)
    assert "All 8 event ids" in fault("queue-misuse", kernels.many_queues[1], 0).message


def test_what_a_pipe_and_a_queue_answer(kernels):
    answers = torch.zeros(13, dtype=torch.int32, device="npu")
    kernels.ask_pipe[1](answers)
    assert answers.tolist() == [1, 16, 32, 64, 110, 7, 11, 1, 0, 192 * 1024 - 128, 0, 64, 96]


def test_pools_share_memory_and_have_a_size(kernels, x, fault):
    kernels.shared_pools[1](x, 0)
    fault("pipe-race", kernels.shared_pools[1], x, 1)
    assert "TBufPool" in fault("on-chip-overflow", kernels.shared_pools[1], x, 2).message


def test_a_kernel_may_place_its_buffers_itself(kernels):
    addresses = torch.zeros(4, dtype=torch.int32, device="npu")
    kernels.place_buffers[1](addresses)
    assert addresses.tolist() == [96, 192, 4096, 2048]


def test_a_data_barrier_completes_scalar_writes(kernels, x, out):
    kernels.through_scalar[1](x, out, 3, 0)
    assert out[:64].tolist() == [1] * 64
