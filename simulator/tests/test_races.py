"""Races that involve atomics, the order of programs or the lanes of one store, beside the patterns that are right."""

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim

pytestmark = pytest.mark.usefixtures("values_only")


def _counter():
    return torch.zeros(1, dtype=torch.int32)


@triton.jit
def accumulate(x, total, tickets, clearer, BY_TICKET: tl.constexpr, CLEARS_LAST: tl.constexpr):
    me = tl.program_id(0)
    if BY_TICKET:
        me = tl.atomic_add(tickets, 1)
    if not CLEARS_LAST:
        if me == clearer:
            tl.store(total, 0.0)
    tl.atomic_add(total, tl.load(x + me))
    if CLEARS_LAST:
        if me == clearer:
            tl.store(total, tl.load(x + 3))


@pytest.mark.parametrize("clearer", [0, 2])
@pytest.mark.parametrize(("by_ticket", "clears_last"), [(False, False), (True, False), (False, True)])
def test_a_plain_store_races_with_the_atomics_of_others(fault, line_of, clearer, by_ticket, clears_last):
    x = torch.tensor([1.0, 1.0, 1.0, 3.0])
    accumulate[(3,)](x, total := torch.zeros(1), _counter(), -1, by_ticket, clears_last)
    assert total == 3
    accumulate[(1,)](x, total, _counter(), 0, by_ticket, clears_last)
    finding = fault("race", accumulate[(3,)], x, torch.zeros(1), _counter(), clearer, by_ticket, clears_last)
    assert line_of(accumulate, "atomic_add(total") in (finding.location, finding.other_location)


@triton.jit
def last_one_sums(x, parts, arrived, out, BY_TICKET: tl.constexpr):
    me = tl.program_id(0)
    tl.store(parts + me, tl.load(x + me) * 2)
    tl.atomic_add(parts + 4, tl.load(x + me))
    ticket = tl.atomic_add(arrived, 1)
    is_last = ticket == 3 if BY_TICKET else (me == 3) & (ticket >= 0)
    if is_last:
        tl.store(out, tl.sum(tl.load(parts + tl.arange(0, 4))) + tl.atomic_add(parts + 4, 0.0))
        tl.store(parts + 4, 0.0)
        tl.store(arrived, 0)


def test_the_last_to_arrive_may_finish_but_the_highest_program_may_not(fault):
    x = torch.arange(4.0)
    last_one_sums[(4,)](x, torch.zeros(5), arrived := _counter(), out := torch.empty(1), True)
    assert (out, arrived) == (18, 0)
    fault("race", last_one_sums[(4,)], x, torch.zeros(5), arrived, out, False)


@triton.jit
def locked_sum(x, lock, started, total):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    value = tl.load(x + tl.program_id(0))
    if tl.load(started) == 0:
        tl.atomic_xchg(started, 1)
    else:
        value += tl.load(total)
    tl.store(total, value)
    tl.atomic_xchg(lock, 0)


@triton.jit
def chained_scan(x, ready, total, out):
    me = tl.program_id(0)
    if me == 0:
        tl.store(total, 0.0)
    while tl.load(ready, volatile=True) != me:
        pass
    tl.store(out + me, tl.atomic_add(total, tl.load(x + me)))
    tl.atomic_xchg(ready, me + 1)


def test_locks_and_chains_of_flags_order_their_programs():
    x = torch.arange(6.0)
    locked_sum[(6,)](x, _counter(), _counter(), total := torch.empty(1))
    assert total == 15
    chained_scan[(6,)](x, _counter(), torch.empty(1), out := torch.empty(6))
    assert out.tolist() == [0, 0, 1, 3, 6, 10]


@triton.jit
def running(x, state, out, spacing, MAXIMUM: tl.constexpr):
    me = tl.program_id(0)
    if MAXIMUM:
        before = tl.atomic_max(state + me * spacing, tl.load(x + me))
    else:
        before = tl.atomic_add(state + me * spacing, tl.load(x + me))
    tl.store(out + me, before + 1)


@pytest.mark.parametrize(("maximum", "dtype"), [(False, torch.float32), (True, torch.float32), (True, torch.int32)])
def test_a_running_value_that_depends_on_the_order(fault, line_of, maximum, dtype):
    x = torch.tensor([1, 2, 3], dtype=dtype)
    running[(3,)](x, torch.zeros_like(x), out := torch.empty_like(x), 1, maximum)
    assert out.tolist() == [1, 1, 1]
    finding = fault("race", running[(3,)], x, torch.zeros_like(x), out, 0, maximum)
    assert finding.location == line_of(running, "atomic_max" if maximum else "atomic_add")
    assert finding.other_location == line_of(running, "tl.store")


def test_integer_tickets_are_no_finding_but_do_not_come_in_rising_order(values_only, line_of):
    sizes = torch.tensor([1, 1, 1], dtype=torch.int32)
    running[(3,)](sizes, _counter(), ends := torch.empty_like(sizes), 0, False)
    assert sorted(ends.tolist()) == [1, 2, 3]
    assert ends.tolist() != [1, 2, 3]
    assert [hint.location for hint in values_only.capture.hints] == [line_of(running, "atomic_add")]


@triton.jit
def compact(x, count, out):
    values = tl.load(x + tl.program_id(0) * 4 + tl.arange(0, 4))
    slots = tl.atomic_add(count + tl.zeros([4], tl.int32), 1, values > 0)
    tl.store(out + slots.to(tl.int32), values, values > 0)


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32])
def test_compaction_only_places_its_data(values_only, dtype):
    x = torch.tensor([1.0, 0, 2, 0, 0, 3, 4, 0])
    compact[(2,)](x, torch.zeros(1, dtype=dtype), out := torch.empty(4))
    assert sorted(out.tolist()) == [1, 2, 3, 4]
    assert values_only.capture.hints == []


@triton.jit
def announce(flag, factor):
    tl.atomic_xchg(flag, 1 + tl.program_id(0) * factor)


def test_exchanges_whose_last_one_wins(fault):
    announce[(3,)](_counter(), 0)
    fault("race", announce[(3,)], _counter(), 1)


@triton.jit
def scatter(rows, slots, cache, ROWS: tl.constexpr):
    mine = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.arange(0, 4)[None, :]
    tl.store(cache + tl.load(slots + mine) * 4 + columns, tl.load(rows + mine * 4 + columns))


def _rows(dtype=torch.float32):
    return torch.arange(16).view(4, 4).to(dtype)


def test_two_lanes_of_one_store_write_one_address(fault, line_of):
    cache = torch.zeros(4, 4)
    scatter[(1,)](_rows(), torch.tensor([3, 0, 2, 1]), cache, 4)
    scatter[(1,)](torch.ones(4, 4), torch.tensor([3, 1, 2, 1]), cache, 4)
    finding = fault("race", scatter[(1,)], _rows(), torch.tensor([3, 1, 2, 1]), cache, 4)
    assert (finding.location, finding.index) == (line_of(scatter, "tl.store"), (1, 0))
    assert "mark_unread" in finding.message


@triton.jit
def read_row(cache, out, row):
    tl.store(out + tl.arange(0, 4), tl.load(cache + row * 4 + tl.arange(0, 4)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int8, torch.int32])
@pytest.mark.parametrize("rows_each", [1, 4])
def test_a_slot_that_nobody_reads(fault, line_of, dtype, rows_each):
    rows, cache, out = _rows(dtype), torch.zeros(4, 4, dtype=dtype), torch.empty(4, dtype=dtype)
    write = scatter[(4 // rows_each,)]
    assert "mark_unread" in fault("race", write, rows, torch.tensor([0, 2, 0, 0]), cache, rows_each).message
    ascend_sim.mark_unread(cache[0])
    write(rows, torch.tensor([0, 2, 0, 0]), cache, rows_each)
    read_row[(1,)](cache, out, 2)
    assert out.equal(rows[1])
    assert fault("race", read_row[(1,)], cache, out, 0).other_location == line_of(read_row, "tl.load")
    fault("race", write, rows, torch.tensor([1, 2, 1, 3]), cache, rows_each)
    write(rows, torch.tensor([3, 2, 1, 0]), cache, rows_each)
    read_row[(1,)](cache, out, 0)
    assert out.equal(rows[3])


@triton.jit
def double_row(row, cache, slot):
    tl.store(cache + slot * 4 + tl.arange(0, 4), tl.load(row + tl.arange(0, 4)) * 2)


def test_a_padding_row_that_was_never_written_may_go_to_such_a_slot(fault):
    cache = torch.zeros(4, 4)
    ascend_sim.mark_unread(cache[0])
    double_row[(1,)](torch.empty(4), cache, 0)
    fault("undefined-value", double_row[(1,)], torch.empty(4), cache, 2)


def test_mark_unread_takes_any_tensor_and_nothing_else():
    ascend_sim.mark_unread(torch.empty(2, device="meta"))
    with pytest.raises(TypeError, match="view of a tensor"):
        ascend_sim.mark_unread(0)
