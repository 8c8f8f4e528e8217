import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ascend_references._torch import delta_rule as in_torch
from ascend_references.numpy import _delta_rule as in_numpy

sizes = st.integers(1, 3)


@st.composite
def calls(draw):
    """Draws the arguments that both forms share, the shape of one sequence's state, and a generator for more."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    lengths = draw(st.lists(st.integers(0, 5), max_size=4))
    tokens, key_heads, key_width, value_width = sum(lengths), draw(sizes), draw(sizes), draw(sizes)
    heads = key_heads * draw(sizes)
    gate_shape = draw(st.sampled_from([(tokens, heads), (tokens, heads, key_width)]))
    arguments = {
        "q": random.normal(size=(tokens, key_heads, key_width)) * draw(st.sampled_from([1, 1e-3])),
        "k": random.uniform(-0.5, 0.5, (tokens, key_heads, key_width)) * draw(st.sampled_from([1, 1e-3])),
        "v": random.normal(size=(tokens, heads, value_width)),
        "g": -random.random(gate_shape) * draw(st.sampled_from([0, 1, 100])),
        "beta": random.random((tokens, heads)),
        "cu_seqlens": np.cumsum([0, *lengths], dtype=np.int32),
        "scale": draw(st.sampled_from([None, 0.37])),
        "normalize": draw(st.booleans()),
    }
    return arguments, (heads, key_width, value_width), random


def as_tensors(arguments):
    return {name: torch.tensor(x) if isinstance(x, np.ndarray) else x for name, x in arguments.items()}


@given(calls(), st.booleans())
def test_the_two_versions_agree(call, has_state):
    arguments, state_shape, random = call
    if has_state:
        arguments["initial_state"] = random.normal(size=(len(arguments["cu_seqlens"]) - 1, *state_shape))
    for ours, theirs in zip(in_torch.gated_delta_rule(**as_tensors(arguments)), in_numpy.gated_delta_rule(**arguments)):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-13)


@given(calls(), st.booleans())
def test_the_two_versions_of_the_step_agree(call, has_accepted):
    arguments, (heads, key_width, value_width), random = call
    lengths = np.diff(arguments["cu_seqlens"])
    arguments["states"] = random.normal(size=(lengths.sum() + 2, heads, value_width, key_width))
    is_padding = np.repeat(random.random(len(lengths)) < 0.3, lengths)
    arguments["slots"] = np.where(is_padding, -1, random.permutation(lengths.sum() + 2)[2:])
    if has_accepted:
        arguments["accepted"] = 1 + random.integers(np.maximum(lengths, 1))
    tensors = as_tensors(arguments)
    out = in_torch.gated_delta_rule_step(**tensors)
    np.testing.assert_allclose(out, in_numpy.gated_delta_rule_step(**arguments), rtol=1e-10, atol=1e-13)
    np.testing.assert_allclose(tensors["states"], arguments["states"], rtol=1e-10, atol=1e-13)


@pytest.fixture
def two_tokens():
    """One key twice, with beta 1 and then 1/2. Each gate halves the state."""
    key = torch.tensor([[[1.0, 0.0]]] * 2).half()
    return {
        "q": key,
        "k": key,
        "v": torch.tensor([[[8.0]], [[2.0]]]).half(),
        "g": torch.full((2, 1), math.log(0.5)),
        "beta": torch.tensor([[1.0], [0.5]]),
        "cu_seqlens": torch.tensor([0, 2], dtype=torch.int32),
        "scale": 1,
    }


def test_a_key_replaces_its_value_and_other_rows_only_decay(two_tokens):
    out, state = in_torch.gated_delta_rule(**two_tokens, initial_state=torch.full((1, 1, 2, 1), 4.0).bfloat16())
    torch.testing.assert_close(out.flatten(), torch.tensor([8, 3]).half())
    torch.testing.assert_close(state.flatten(), torch.tensor([3.0, 1.0]))


def test_the_step_starts_from_the_accepted_slot_and_stores_every_state(two_tokens):
    states = torch.tensor([4.0, 7.0, math.nan])[:, None, None, None].repeat(1, 1, 1, 2)
    in_torch.gated_delta_rule_step(**two_tokens, states=states, slots=torch.tensor([2, 0]), accepted=torch.tensor([2]))
    torch.testing.assert_close(states[:, 0, 0], torch.tensor([[3.0, 1.0], [7.0, 7.0], [8.0, 2.0]]))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("g", torch.zeros(2, 1, 3)),
        ("cu_seqlens", torch.tensor([0, 1])),
        ("states", torch.zeros(2, 1, 2, 1)),
        ("slots", torch.tensor([0, 2])),
        ("slots", torch.tensor([0, -1])),
        ("accepted", torch.tensor([3])),
    ],
)
def test_invalid_arguments_are_named(two_tokens, name, value):
    arguments = two_tokens | {"states": torch.zeros(2, 1, 1, 2), "slots": torch.tensor([0, 1]), name: value}
    with pytest.raises(ValueError, match=name):
        in_torch.gated_delta_rule_step(**arguments)
