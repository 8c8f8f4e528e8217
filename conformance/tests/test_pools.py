"""Inputs that are changed in place and hold garbage or are huge, and results with elements that are not judged."""

import numpy as np
import pytest
import torch

from ascend_conformance import Input, Operator, Size
from ascend_conformance._declaration.building import make_runnable
from ascend_conformance._model.random import Random
from ascend_conformance._operators._pools import PoolCopy, choose_slots, make_pool
from ascend_conformance._oracle.judge import judge
from ascend_conformance._running.placement import place_inputs
from ascend_conformance.tolerances import BoundedResult, Custom


def double_rows(pool, slots):
    """Doubles the rows that `slots` name and returns them. The result for a slot of -1 may be anything."""
    pool[slots[slots >= 0]] *= 2
    return pool[slots.clamp(min=0)] * (slots >= 0)[:, None]


def expect(pool, slots):
    copy = PoolCopy(pool, slots)
    places = copy.renumbered(slots)
    out = double_rows(copy.values, places).double().nan_to_num(0)
    bound = torch.zeros(copy.values.shape, dtype=torch.float64)
    bound[places[places >= 0]] = 1e-3
    ignored = (slots < 0)[:, None].expand(out.shape)
    return [
        BoundedResult("out", out, pool.dtype, out / 1000, out / 1000, ignored=ignored),
        BoundedResult("pool", copy.values.double(), pool.dtype, bound, bound, rows=copy.rows),
    ]


def messages_on(rows, spoil):
    declared = Operator(
        double_rows,
        axes=[Size("N", "rows", typical_max=9)],
        build=lambda axes, random: {},
        mutated=["pool"],
        tolerance=Custom(expect, on_copies=False),
    )
    used = np.array([rows - 2, 3])
    pool = make_pool([rows, 64], torch.bfloat16, "nan", Random("0"), used, torch.ones(2, 64).bfloat16())
    (placed,) = place_inputs({"pool": pool}, {}, ["pool"])
    arguments = {"pool": placed.host, "slots": torch.tensor([rows - 2, -1, 3])}
    expected = make_runnable(declared).expect(**arguments)
    out = double_rows(**arguments)
    spoil(out, placed.host)
    return [observation.message for observation in judge(expected, out, arguments).observations]


@pytest.mark.parametrize("rows", [9, 2**25 + 9])
def test_only_what_the_contract_names_is_judged(rows):
    assert messages_on(rows, lambda out, pool: out[1].fill_(torch.nan)) == []
    for spoil, start in [
        (lambda out, pool: out[2].fill_(torch.nan), "out[2, 0] is nan"),
        (lambda out, pool: pool[-2].fill_(1), f"pool[{rows - 2}, 0] is 1"),
        (lambda out, pool: pool[0].nan_to_num_(0, torch.inf), "pool[0, "),
        (lambda out, pool: pool[-1].fill_(0), f"pool[{rows - 1}, 0] is 0"),
    ]:
        (message,) = messages_on(rows, spoil)
        assert message.startswith(start)


def test_a_large_pool_of_a_users_own_is_compared_in_full():
    assert PoolCopy(torch.zeros(2**17, 64, dtype=torch.int8), torch.tensor([5])).rows is None


@pytest.mark.parametrize("recipe", ["ordered", "shuffled", "ends"])
@pytest.mark.parametrize(("count", "available"), [(0, 0), (5, 5), (6, 7), (9, 2**24)])
def test_slots_are_distinct(recipe, count, available):
    slots = choose_slots(recipe, count, available, Random("0")).tolist()
    assert len(set(slots)) == count
    assert all(0 <= slot < available for slot in slots)


@pytest.mark.parametrize(
    ("mutated", "message"), [(["poll"], "no parameter"), ("pool", "must be a list"), (["slots"], "mutated=True")]
)
def test_a_wrong_name_in_mutated_is_refused(mutated, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Operator(double_rows, {"slots": Input("T", "int64")}, build=lambda axes, random: {}, mutated=mutated)
