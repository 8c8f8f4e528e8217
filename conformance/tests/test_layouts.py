"""The strides of each layout, against a count of every element's offset."""

import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ascend_conformance._model.layouts import (
    FAR,
    LAST_CONTIGUOUS,
    REPEATING,
    as_laid_out,
    lay_out,
    layout_name_of,
    strides_axis,
)

NAMES = [*strides_axis("x").values, "expanded_all"]
shapes = st.lists(st.integers(0, 4), min_size=1, max_size=4)


def offsets(layout, shape):
    indices = itertools.product(*map(range, shape))
    return [layout.offset + sum(i * stride for i, stride in zip(index, layout.strides)) for index in indices]


@given(shapes)
def test_elements_lie_apart_and_the_last_ends_the_span(shape):
    for name in NAMES:
        layout = lay_out(name, shape)
        places = offsets(layout, shape)
        assert max(places, default=layout.offset - 1) + 1 == layout.span(shape), name
        if name not in REPEATING:
            assert len(set(places)) == len(places), name


@given(shapes)
def test_the_last_contiguous_layouts_have_a_last_stride_of_1(shape):
    assert {lay_out(name, shape).strides[-1] for name in LAST_CONTIGUOUS} == {1}


@pytest.mark.parametrize("name", FAR)
def test_a_far_layout_overflows_32_bits_although_its_strides_fit(name):
    shape = (3, 4, 5, 6)
    layout = lay_out(name, shape)
    assert max(layout.strides) < 2**31 <= max(offsets(layout, shape))


def test_all_layouts_differ_on_some_shape():
    shape = (3, 4, 1, 5, 6)
    assert len({repr(lay_out(name, shape)) for name in NAMES}) == len(NAMES)


@pytest.mark.parametrize("name", REPEATING)
def test_a_repeating_layout_holds_what_its_strides_read(name):
    values = torch.arange(24).reshape(2, 3, 4)
    first_at = {}
    places = offsets(lay_out(name, values.shape), values.shape)
    expected = [first_at.setdefault(place, value) for place, value in zip(places, values.flatten().tolist())]
    assert as_laid_out(values, name).flatten().tolist() == expected


def test_a_users_tensor_keeps_its_strides_and_offset():
    tensor = torch.zeros(6, 8)[1:, 3::2].T
    assert lay_out(layout_name_of(tensor), tensor.shape) == ([2, 8], 11)


def test_an_unknown_layout_is_refused():
    with pytest.raises(ValueError, match="trasposed"):
        lay_out("trasposed", (2, 3))
