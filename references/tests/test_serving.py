"""The cache write, RoPE, the convolution, and mHC's later steps."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ascend_references
import ascend_references.numpy

counts = st.integers(1, 4)
generators = st.integers(0, 99).map(np.random.default_rng)


def as_tensor(value):
    return torch.tensor(value) if isinstance(value, np.ndarray) else value


def agreed(name, *arrays, **options):
    """Runs both versions. Their results, and what they leave in their arguments, must agree."""
    tensors = [as_tensor(array) for array in arrays]
    ours = getattr(ascend_references, name)(*tensors, **{key: as_tensor(value) for key, value in options.items()})
    theirs = getattr(ascend_references.numpy, name)(*arrays, **options)
    for tensor, array in zip(tensors, arrays):
        np.testing.assert_array_equal(tensor, array)
    if ours is not None:
        np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-13, equal_nan=False)
    return theirs


@given(generators, counts, counts, counts, counts)
def test_write_cache(random, pages, page_size, width, value_width):
    slots = random.permutation([-1, -1, *range(pages * page_size)])[: random.integers(6)]
    k, v = (random.normal(size=(len(slots), 2, size)) for size in (width, value_width))
    k_cache, v_cache = (np.full((pages, page_size, 2, size), np.nan) for size in (width, value_width))
    agreed("write_cache", k, v, k_cache, v_cache, slots)
    np.testing.assert_array_equal(v_cache.reshape(-1, 2, value_width)[slots[slots >= 0]], v[slots >= 0])


@given(generators, counts, st.sampled_from(["half", "interleaved", "interleaved_to_half"]), st.booleans())
def test_rope(random, pairs, style, inverse):
    start, rest, tokens = random.integers(4, size=3).tolist()
    x = random.normal(size=(tokens, 2, start + 2 * pairs + rest))
    cos, sin = random.normal(size=(2, 5, pairs))
    agreed("rope", x, cos, sin, random.integers(5, size=tokens), style=style, start=start or None, inverse=inverse)


@pytest.mark.parametrize(
    ("style", "expected"),
    [("half", [9, -3, -4, 1, 2]), ("interleaved", [9, -2, 1, -4, 3]), ("interleaved_to_half", [9, -2, -4, 1, 3])],
)
def test_a_quarter_turn(style, expected):
    x = np.array([[[9.0, 1, 2, 3, 4]]])
    out = agreed("rope", x, np.zeros((1, 2)), np.ones((1, 2)), np.array([0]), style=style, start=1)
    assert out.ravel().tolist() == expected


@given(generators, st.lists(st.integers(0, 4), max_size=4), st.integers(2, 5), st.data())
def test_causal_conv1d(random, lengths, width, data):
    batch = len(lengths)
    options = {
        "bias": random.normal(size=3),
        "activation": "silu",
        "has_state": random.random(batch) < 0.5,
        "accepted": random.integers(1, 5, batch),
    }
    chosen = {name: value for name, value in options.items() if data.draw(st.booleans())}
    x, weight, states = (random.normal(size=(*shape, 3)) for shape in ([sum(lengths)], [width], [4, width + 2]))
    slots = random.permutation([-1, -1, 0, 1, 2, 3])[:batch]
    agreed("causal_conv1d", x, weight, states, slots, np.cumsum([0, *lengths]), **chosen)


def test_the_convolution_is_torchs_own():
    random = np.random.default_rng(0)
    x, weight, states, bias = (random.normal(size=shape) for shape in ([9, 3], [4, 3], [1, 3, 3], [3]))
    padded = torch.tensor(np.concatenate([states[0], x]).T)
    expected = torch.conv1d(padded, torch.tensor(weight.T[:, None]), torch.tensor(bias), groups=3).T
    out = agreed("causal_conv1d", x, weight, states, np.array([0]), np.array([0, 9]), bias=bias)
    np.testing.assert_allclose(out, expected, atol=1e-12)
    np.testing.assert_array_equal(states[0], x[-3:])


@given(generators, st.integers(0, 3), counts, counts)
def test_mhc_post(random, tokens, n, width):
    agreed("mhc_post", *(random.normal(size=(tokens, *shape)) for shape in ([n, width], [n, n], [width], [n])))


@given(generators, counts, st.sampled_from([None, 1, 2, 100]), st.sampled_from([None, 0.125]))
def test_sinkhorn(random, n, iterations, eps):
    agreed("sinkhorn", 9 * random.normal(size=(random.integers(3), n, n)), iterations=iterations, eps=eps)


@pytest.mark.parametrize(
    ("name", "file", "keys"),
    [("mhc_post", "mhc_post", ["x", "h_res", "h_out", "h_post"]), ("sinkhorn", "mhc_sinkhorn", ["x"])],
)
def test_both_versions_agree_with_the_vendors_vectors(shared, name, file, keys):
    golden = np.load(shared / "golden" / f"{file}.npz")
    np.testing.assert_allclose(agreed(name, *(golden[key].astype(np.float64) for key in keys)), golden["y"], atol=2e-6)


ONE = torch.tensor([1])


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [
        ("write_cache", [*[torch.ones(1, 1, 1)] * 2, *[torch.ones(1, 1, 1, 1)] * 2, ONE], "slots"),
        ("rope", [torch.ones(1, 1, 2), *[torch.ones(1, 1)] * 2, ONE], "positions"),
        ("rope", [torch.ones(1, 1, 2), *[torch.ones(2, 2)] * 2, ONE], "cos"),
        ("causal_conv1d", [torch.ones(1, 1), torch.ones(3, 1), torch.ones(2, 1, 1), ONE, torch.arange(2)], "states"),
        ("mhc_post", [torch.ones(1, 2, 3), torch.ones(1, 2, 2), torch.ones(1, 3), torch.ones(1, 3)], "h_post"),
        ("sinkhorn", [torch.ones(1, 2, 3)], "logits"),
    ],
)
def test_invalid_arguments_are_named(name, arguments, named):
    with pytest.raises(ValueError, match=named):
        getattr(ascend_references, name)(*arguments)
