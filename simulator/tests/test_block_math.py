"""The core's arithmetic on blocks gives what numpy gives, however its operands are laid out."""

import itertools

import numpy as np
import pytest

from ascend_sim import _core

SHAPES = [(1, 1), (1, 37), (5, 1), (3, 8), (9, 300)]
SPECIAL_FLOATS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-42]


def numbers(rng, shape, dtype):
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    specials = SPECIAL_FLOATS if dtype.kind == "f" else [np.iinfo(dtype).min, np.iinfo(dtype).max, 0]
    usual = (rng.normal(size=shape) * 4).astype(dtype)
    return np.where(rng.random(shape) < 0.1, rng.choice(np.array(specials, dtype), shape), usual)


def whole_blocks(rng, shape, dtype):
    """Gives blocks of the shape: dense, transposed, with gaps, reversed, and with repeated rows or columns."""
    rows, width = shape
    return [
        numbers(rng, shape, dtype),
        numbers(rng, (width, rows), dtype).T,
        numbers(rng, (2 * rows, 2 * width), dtype)[::2, ::2],
        numbers(rng, shape, dtype)[::-1, ::-1],
        np.broadcast_to(numbers(rng, (1, width), dtype), shape),
        np.broadcast_to(numbers(rng, (rows, 1), dtype), shape),
    ]


def operands(rng, shape, dtype):
    """Adds what numpy broadcasts to the shape."""
    rows, width = shape
    smaller = [numbers(rng, each, dtype) for each in [(1, width), (rows, 1), (width,)]]
    return [*whole_blocks(rng, shape, dtype), *smaller, numbers(rng, (1,), dtype)[0]]


@pytest.mark.parametrize(("name", "dtype"), _core.LANE_FUNCTIONS, ids=str)
def test_a_function_of_lanes(name, dtype):
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        types = [np.dtype(bool), dtype, dtype] if name == "where" else [dtype, dtype]
        for arguments in itertools.product(*(operands(rng, shape, each) for each in types)):
            with np.errstate(all="ignore"):
                expected = getattr(np, name)(*arguments)
            result = _core.LANE_FUNCTIONS[name, dtype](*arguments)
            assert result.dtype == expected.dtype
            assert np.array_equal(result, expected, equal_nan=True)


@pytest.mark.parametrize(("name", "dtype"), _core.REDUCTIONS, ids=str)
def test_a_reduction(name, dtype):
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        with_specials = whole_blocks(rng, shape, dtype)
        finite = [np.nan_to_num(block, posinf=1, neginf=-1) for block in with_specials]
        blocks = [*with_specials, *finite]
        for block in [*blocks, *(block[0] for block in blocks)]:
            for axis in range(block.ndim):
                with np.errstate(all="ignore"):
                    expected = getattr(np, name).reduce(block.astype(np.float64), axis)
                result = _core.REDUCTIONS[name, dtype](block, axis)
                assert result.dtype == dtype
                np.testing.assert_allclose(result, expected, atol=1e-3 if name == "add" else 0, rtol=0)
