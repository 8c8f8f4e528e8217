"""What the suite does not reach: numpy arrays, thread counts, bad arguments, and the quality of orders."""

import itertools
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ascend_references.numpy as plain
from ascend_kernels import _mask, coarsen_mask, mask_block, order_score, search_order, select_mask

THREADS = (1, 2, 3, 24, 48)
MASK, INDEX = np.tri(6, dtype=bool), np.array([1, 0])
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, lambda x: x[::-1, ::-1], lambda x: x.repeat(2, 1)[:, ::2]]


def shuffled(mask, seed=0):
    order = np.random.default_rng(seed).permutation(len(mask))
    return mask[order][:, order]


def documents(lengths):
    labels = np.repeat(np.arange(len(lengths)), lengths)
    return (labels[:, None] != labels) | ~np.tri(len(labels), dtype=bool)


@given(st.integers(1, 9), st.integers(0, 40), st.integers(0, 40), st.sampled_from(LAYOUTS), st.integers(0, 99))
def test_arrays_give_one_result_on_any_number_of_threads(splits, height, width, layout, seed):
    random = np.random.default_rng(seed)
    mask = layout(random.random((splits * height, splits * width)) > 1 / (1 + height * width))
    rows, cols = (random.integers(side or 1, size=2 * side) for side in mask.shape)
    square = mask[: min(mask.shape), : min(mask.shape)]
    order = search_order(square, splits)
    for threads in THREADS:
        for function, arguments in (
            (coarsen_mask, [splits]),
            (select_mask, [rows, cols]),
            (mask_block, [splits - 1, 0, splits]),
        ):
            expected = getattr(plain, function.__name__)(mask, *arguments)
            np.testing.assert_array_equal(function(mask, *arguments, threads=threads), expected, strict=True)
        np.testing.assert_array_equal(search_order(square, splits, threads=threads), order)
        score, (density, spread, tasks) = (
            order_score(square, splits, order, threads=threads),
            plain.order_score(square, splits, order),
        )
        assert score == (density, pytest.approx(spread), tasks)


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        (coarsen_mask, [MASK, 4], {}, "splits"),
        (coarsen_mask, [MASK, -1], {}, "splits"),
        (coarsen_mask, [MASK, 2.0], {}, "splits"),
        (coarsen_mask, [MASK[..., None], 2], {}, "mask must have 2 axes"),
        (coarsen_mask, [MASK.astype(np.uint8), 2], {}, "mask must have dtype"),
        (coarsen_mask, [MASK.tolist(), 2], {}, "mask must be a tensor or an array"),
        (coarsen_mask, [torch.ones(6, 6, dtype=torch.bool, device="meta"), 2], {}, "mask must be .* on the CPU"),
        (coarsen_mask, [MASK, 3], {}, r"out must have shape \[3, 3\]"),
        (coarsen_mask, [MASK, 2], {"out": np.ones((2, 2), np.uint8)}, "out must have dtype"),
        (coarsen_mask, [MASK, 2], {"out": MASK[:2, :2]}, "out shares memory"),
        (coarsen_mask, [MASK, 2], {"out": torch.ones(2, dtype=torch.bool).expand(2, 2)}, "no two cells"),
        (coarsen_mask, [MASK, 2], {"out": torch.ones(3, dtype=torch.bool).unfold(0, 2, 1)}, "no two cells"),
        (coarsen_mask, [MASK, 2], {"threads": 0}, "threads"),
        (coarsen_mask, [MASK, 2], {"threads": 65}, "threads"),
        (select_mask, [MASK, INDEX + 5, INDEX], {}, "rows holds 6"),
        (select_mask, [MASK, INDEX, INDEX - 1], {}, "cols holds -1"),
        (select_mask, [MASK, INDEX, INDEX / 1], {}, "cols must have dtype"),
        (select_mask, [MASK, INDEX[None], INDEX], {}, "rows must have 1 axis"),
        (mask_block, [MASK, 3, 0, 3], {}, "row is 3"),
        (mask_block, [MASK, 0, -1, 3], {}, "col must be at least 0"),
        (mask_block, [MASK, 0, 0, 12], {}, "splits"),
        (search_order, [MASK[:3], 3], {}, "mask must be square"),
        (search_order, [MASK, 3], {"out": np.zeros(5, np.int64)}, "out must have shape"),
    ],
)
def test_a_bad_argument_is_named_before_anything_is_written(function, arguments, options, message):
    out = np.full((2, 2), 7, np.uint8)
    with pytest.raises((TypeError, ValueError), match=message):
        function(*arguments, **{"out": out.view(bool)} | options)
    assert (out == 7).all()


def test_only_a_permutation_is_scored():
    with pytest.raises(ValueError, match="order must name each"):
        order_score(MASK, 2, np.zeros(6, np.int64))


def test_a_strided_mask_is_not_copied():
    mask, out = np.ones((2048, 4096), bool)[:, ::2].T, np.zeros((2048, 2048), bool).T
    tracemalloc.start()
    coarsen_mask(mask, 2), search_order(mask, 2), mask_block(mask, 0, 0, 1, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mask.size // 8
    assert out.all()


def test_sides_past_131072():
    """Zeros that are never written take no memory."""
    side = 139_264
    mask = np.lib.stride_tricks.as_strided(np.zeros(side * 40_000, bool), (side, side), (39_000, 1))
    mask[-1, -1] = True
    assert np.argwhere(mask_block(mask, 17_407, 17_407, 17_408)).tolist() == [[7, 7]]
    assert select_mask(mask, np.array([side - 1]), np.array([0, side - 1])).tolist() == [[False, True]]
    column = np.arange(side) > 0
    assert coarsen_mask(np.broadcast_to(column, (side, side)), 2).tolist() == [[False, True]] * 2


def test_other_threads_run_meanwhile():
    """With switching all but off, the watcher sees the flag only if the call lets go of the GIL."""
    mask, state, interval = shuffled(documents([256] * 8)), {"calling": False, "seen": False}, sys.getswitchinterval()
    tokens, go = np.arange(len(mask)), threading.Event()
    watcher = threading.Thread(target=lambda: go.wait() and state.update(seen=state["calling"]))
    watcher.start()
    sys.setswitchinterval(100)
    try:
        state["calling"] = True
        go.set()
        for _ in range(20):
            _mask.score(mask, tokens, 8, 1)
        state["calling"] = False
    finally:
        sys.setswitchinterval(interval)
    watcher.join()
    assert state["seen"]


def _band(side, left, right):
    return ~np.tri(side, k=right, dtype=bool) | np.tri(side, k=-left - 1, dtype=bool)


@pytest.mark.parametrize(
    "mask",
    [documents([32, 32]), documents([70, 3, 100, 41, 42]), _band(256, 20, 20), _band(256, 40, 0), _band(256, 999, 0)],
)
def test_the_search_undoes_a_shuffle(mask):
    for seed, splits in itertools.product(range(3), (4, 8)):
        given = shuffled(mask, seed)
        assert order_score(given, splits, search_order(given, splits)).density <= order_score(mask, splits).density


def test_clustering_finds_groups_that_are_connected():
    """Each group sees most of the next one and token 0, so there is one component, and no band."""
    labels = np.arange(256) // 64
    mask = (labels[:, None] + 1) % 4 != labels
    mask[:, 0] = False
    mask = shuffled(mask | (np.random.default_rng(1).random(mask.shape) < 0.3))
    assert order_score(mask, 4, search_order(mask, 4)).density <= 7 / 16


def test_no_triton_is_needed():
    code = "import sys; sys.modules['triton'] = None; from ascend_kernels import adaptive_cp, search_order; print('ok')"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "ok\n"
