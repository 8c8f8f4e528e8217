import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import ascend_references
import ascend_references.numpy

sizes = st.integers(0, 5)


def both(name, *arguments):
    tensors = (torch.from_numpy(a) if isinstance(a, np.ndarray) else a for a in arguments)
    return getattr(ascend_references, name)(*tensors), getattr(ascend_references.numpy, name)(*arguments)


@given(
    arrays(
        np.float64, array_shapes(min_side=0), elements=st.floats(-1e30, 1e30) | st.floats(-9, 9) | st.just(-math.inf)
    )
)
def test_softmax_lse(x):
    for ours, theirs in zip(*both("softmax_lse", x)):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-14)


def test_softmax_lse_on_known_rows():
    out, lse = ascend_references.softmax_lse(torch.tensor([[1e4, 1e4], [-math.inf, -math.inf], [0, -math.inf]]).half())
    assert out.tolist() == [[0.5, 0.5], [0, 0], [1, 0]]
    torch.testing.assert_close(lse, torch.tensor([[1e4 + math.log(2)], [-math.inf], [0]]), rtol=0, atol=0)


@given(arrays(st.sampled_from([np.float16, np.int8, np.int64]), st.tuples(sizes, sizes)), st.data())
def test_gather(table, data):
    indices = data.draw(arrays(np.int32, sizes, elements=st.integers(-9, len(table) - 1)))
    np.testing.assert_array_equal(*both("gather", table, indices, -3))


@given(arrays(np.float32, st.tuples(sizes, sizes, sizes), elements=st.floats(width=32), fill=st.nothing()), st.data())
def test_reverse_by_length(values, data):
    lengths = data.draw(arrays(np.int64, len(values), elements=st.integers(0, values.shape[1])))
    np.testing.assert_array_equal(*both("reverse_by_length", values, lengths))


@given(st.integers(1, 4), sizes, sizes, st.data())
def test_coarsen_mask(splits, height, width, data):
    mask = data.draw(arrays(bool, (splits * height, splits * width), fill=st.just(True)))
    np.testing.assert_array_equal(*both("coarsen_mask", mask, splits))


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2), fill=st.nothing()), st.data())
def test_select_mask(mask, data):
    rows, cols = (data.draw(arrays(np.int64, sizes, elements=st.integers(0, side - 1))) for side in mask.shape)
    np.testing.assert_array_equal(*both("select_mask", mask, rows, cols))


@given(st.integers(1, 3), sizes, sizes, st.data())
def test_mask_block(splits, height, width, data):
    mask = data.draw(arrays(bool, (splits * height, splits * width), fill=st.nothing()))
    row, col = (data.draw(st.integers(0, splits - 1)) for _ in range(2))
    np.testing.assert_array_equal(*both("mask_block", mask, row, col, splits))


@given(st.integers(1, 4), sizes, st.data())
def test_order_score(splits, share, data):
    mask = data.draw(arrays(bool, (splits * share,) * 2, fill=st.just(True)))
    order = np.array(data.draw(st.permutations(range(len(mask)))), np.int64)
    ours, (density, spread, tasks) = both("order_score", mask, splits, order)
    assert ours == (density, pytest.approx(spread), tasks)


def test_the_score_of_a_window():
    mask = (torch.arange(6)[:, None] - torch.arange(6)).abs() > 1
    assert ascend_references.order_score(mask, 3) == (7 / 9, pytest.approx(math.sqrt(8) / 3), [3, 5, 3])


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [
        ("softmax_lse", [torch.ones(())], "x"),
        ("gather", [torch.ones(2), torch.zeros(1).int(), 0], "table"),
        ("reverse_by_length", [torch.ones(1, 2, 1), torch.tensor([3])], "lengths"),
        ("coarsen_mask", [torch.ones(4, 4).bool(), 3], "splits"),
    ],
)
def test_invalid_arguments_are_named(name, arguments, named):
    with pytest.raises(ValueError, match=named):
        getattr(ascend_references, name)(*arguments)
