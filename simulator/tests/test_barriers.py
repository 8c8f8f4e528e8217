"""Programs that wait for each other, where a device would hang and where it would not."""

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim

pytestmark = [pytest.mark.usefixtures("values_only"), pytest.mark.filterwarnings("ignore:removed-name")]


@pytest.fixture
def cores(values_only):
    return triton.runtime.driver.active.utils.get_device_properties(0)["num_vectorcore"]


@triton.jit
def mirror(shared, out, working, MODE: tl.constexpr, MULTIPLIES: tl.constexpr):
    me = tl.program_id(0)
    value = me.to(tl.float32)
    if MULTIPLIES:
        zeros = tl.zeros([16, 16], tl.float32)
        value += tl.sum(tl.dot(zeros, zeros))
    if me < working:
        tl.store(shared + me, value)
        tl.sync_block_all(MODE, 0)
        tl.store(out + me, tl.load(shared + working - 1 - me))


def _mirror(programs, working, mode="all_vector", multiplies=False):
    out = torch.empty(working)
    mirror[(programs,)](torch.empty(working), out, working, mode, multiplies)
    assert out.equal(torch.arange(float(working)).flip(0))


@pytest.mark.ascend_front_end
def test_every_program_must_reach_a_barrier(fault, line_of):
    _mirror(6, 6)
    finding = fault("endless-loop", _mirror, 6, 4)
    assert finding.location == line_of(mirror, "sync_block_all")
    assert "2 of them ended" in finding.message


@pytest.mark.ascend_front_end
@pytest.mark.parametrize(("mode", "multiplies"), [("all_vector", False), ("all", True)])
def test_a_barrier_needs_a_core_for_each_program(fault, cores, monkeypatch, mode, multiplies):
    most = cores // 2 if multiplies else cores
    _mirror(most, most, mode, multiplies)
    assert f"only {most} at once" in fault("endless-loop", _mirror, most + 1, most + 1, mode, multiplies).message
    monkeypatch.setenv("TRITON_ALL_BLOCKS_PARALLEL", "1")
    with pytest.raises(ascend_sim.Unsupported, match="share"):
        _mirror(most + 1, most + 1, mode, multiplies)


@pytest.mark.ascend_front_end
def test_barriers_for_cube_cores_in_a_kernel_that_uses_none(values_only):
    _mirror(4, 4)
    assert not any("barrier" in reason for reason in values_only.not_checked)
    _mirror(4, 4, "all")
    assert any("barrier" in reason for reason in values_only.not_checked)
    with pytest.raises(ascend_sim.Unsupported, match="all_cube"):
        _mirror(4, 4, "all_cube")


@triton.jit
def meet_in_groups(arrived, size):
    count = arrived + tl.program_id(0) // size
    tl.atomic_add(count, 1)
    while tl.atomic_add(count, 0) < size:
        pass


def test_programs_that_wait_for_each_other_need_a_core_each(fault, line_of, cores):
    for size in (7, cores):
        meet_in_groups[(3 * size,)](arrived := torch.zeros(3, dtype=torch.int32), size)
        assert arrived.tolist() == [size] * 3
    finding = fault("endless-loop", meet_in_groups[(cores + 1,)], torch.zeros(1, dtype=torch.int32), cores + 1)
    assert finding.location == line_of(meet_in_groups, "while")
    assert "never start" in finding.message


@triton.jit
def take_turns(turn, ATOMIC: tl.constexpr):
    me = tl.program_id(0)
    while tl.load(turn, volatile=True) != me:
        pass
    if ATOMIC:
        tl.atomic_xchg(turn, me + 1)
    else:
        tl.store(turn, me + 1)


def test_a_chain_may_be_longer_than_the_chip_has_cores(cores):
    take_turns[(2 * cores + 1,)](turn := torch.zeros(1, dtype=torch.int32), True)
    assert turn == 2 * cores + 1


def test_the_race_on_a_polled_flag_names_the_remedy(fault):
    assert "atomic_xchg" in fault("race", take_turns[(2,)], torch.zeros(1, dtype=torch.int32), False).message
