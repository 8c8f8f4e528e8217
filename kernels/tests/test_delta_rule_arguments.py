import pytest
import torch

import ascend_kernels


def integers(*values):
    return torch.tensor(values, dtype=torch.int32)


Q, V = torch.ones(3, 2, 8).half(), torch.ones(3, 4, 6).half()
TOKENS = {"q": Q, "k": Q, "v": V, "g": torch.zeros(3, 4), "beta": V[..., 0], "cu_seqlens": integers(0, 1, 3)}
POOL = {"states": torch.zeros(4, 4, 6, 8), "slots": integers(3, 0, 1)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "use an NPU"),
        ({"q": Q.float()}, "q must have dtype"),
        ({"v": V[:, :3]}, "3 heads of v are not a multiple"),
        ({"v": V[:2]}, "v must have shape"),
        ({"k": Q[..., :4]}, "k must have shape"),
        (dict.fromkeys("qk", torch.ones(3, 2, 257).half()), "q has head size 257"),
        ({"g": torch.zeros(3, 4, 6)}, "g must have shape"),
        ({"g": V[..., 0]}, "g must have dtype"),
        ({"beta": Q[..., 0]}, "beta must have shape"),
        ({"cu_seqlens": integers(0, 2)}, "cu_seqlens must rise"),
        ({"scale": float("inf")}, "scale"),
        ({"normalize": "no"}, "normalize"),
        ({"initial_state": torch.zeros(2, 4, 6, 8)}, "initial_state must have shape"),
    ],
)
def test_an_invalid_argument_is_named(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ascend_kernels.gated_delta_rule(**TOKENS | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "use an NPU"),
        ({"states": torch.zeros(4, 4, 8, 6)}, "states must have shape"),
        ({"states": torch.zeros(4, 6, 8).expand(4, 4, 6, 8)}, "states is changed in place"),
        ({"slots": integers(4, 0, 1)}, "slots holds 4"),
        ({"slots": integers(1, 0, 1)}, "slots holds 1 more than once"),
        ({"slots": integers(3, 0, -1)}, "slots must be -1 for all"),
        ({"accepted": integers(2, 2)}, "accepted holds 2"),
        ({"accepted": integers(1)}, "accepted must have shape"),
    ],
)
def test_an_invalid_argument_of_the_step_is_named(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ascend_kernels.gated_delta_rule_step(**TOKENS | POOL | changes)
