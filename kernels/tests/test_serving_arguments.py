"""Invalid arguments of the cache write, RoPE, the convolution, and mHC's later steps."""

import pytest
import torch
from torch import ones

import ascend_kernels


def integers(*values):
    return torch.tensor(values, dtype=torch.int32)


VALID = {
    "write_cache": {
        "k": ones(2, 3, 8),
        "v": ones(2, 3, 4),
        "k_cache": ones(2, 5, 3, 8),
        "v_cache": ones(2, 5, 3, 4),
        "slots": integers(9, -1),
    },
    "rope": {"x": ones(2, 3, 8), "cos": ones(5, 3), "sin": ones(5, 3), "positions": integers(4, 0)},
    "causal_conv1d": {
        "x": ones(3, 8),
        "weight": ones(4, 8),
        "states": ones(5, 4, 8),
        "slots": integers(4, 0),
        "cu_seqlens": integers(0, 1, 3),
    },
    "mhc_post": {"x": ones(2, 4, 8).half(), "h_res": ones(2, 4, 4), "h_out": ones(2, 8).half(), "h_post": ones(2, 4)},
    "sinkhorn": {"logits": ones(2, 4, 4)},
}


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        *((name, {}, "use an NPU") for name in VALID),
        ("write_cache", {"slots": integers(10, -1)}, "slots holds 10"),
        ("write_cache", {"slots": integers(0, -2)}, "slots holds -2"),
        ("write_cache", {"slots": integers(3, 3)}, "slots holds 3 more than once"),
        ("write_cache", {"v_cache": ones(2, 6, 3, 4)}, r"v_cache must have shape \[2, 5, 3, 4\]"),
        ("write_cache", {"v_cache": ones(2, 5, 3, 4).half()}, "v_cache must have dtype"),
        ("write_cache", {"k_cache": ones(8).expand(2, 5, 3, 8)}, "k_cache is changed in place"),
        ("rope", {"style": "neox"}, "style"),
        ("rope", {"start": 3}, "columns from 3 to 9"),
        ("rope", {"start": -1}, "start must be at least 0"),
        ("rope", {"inverse": "no"}, "inverse"),
        ("rope", {"positions": integers(5, 0)}, "positions holds 5"),
        ("rope", {"positions": integers(-1, 0)}, "positions holds -1"),
        ("rope", {"sin": ones(5, 3).half()}, "sin must have dtype"),
        ("causal_conv1d", {"activation": "relu"}, "activation"),
        ("causal_conv1d", {"weight": ones(1, 8)}, "weight must have at least 2 rows"),
        ("causal_conv1d", {"weight": ones(6, 8)}, "states has 4 rows"),
        ("causal_conv1d", {"bias": ones(7)}, "bias must have shape"),
        ("causal_conv1d", {"slots": integers(5, 0)}, "slots holds 5"),
        ("causal_conv1d", {"slots": integers(1, 1)}, "more than once"),
        ("causal_conv1d", {"cu_seqlens": integers(0, 2, 1)}, "cu_seqlens must rise"),
        ("causal_conv1d", {"has_state": integers(0, 1)}, "has_state must have dtype"),
        ("causal_conv1d", {"accepted": integers(1)}, "accepted has 1 entries"),
        ("causal_conv1d", {"accepted": integers(0, 1)}, "accepted holds 0"),
        ("causal_conv1d", {"accepted": integers(1, 3)}, "accepted holds 3"),
        ("causal_conv1d", {"accepted": integers(1, 1), "cu_seqlens": integers(0, 0, 3)}, "room for 2 new tokens"),
        ("mhc_post", {"x": ones(2, 4, 8)}, "x must have dtype"),
        ("mhc_post", {"x": ones(2, 9, 8).half()}, "9 streams"),
        ("mhc_post", {"h_post": ones(2, 4, 1)}, "h_post must have shape"),
        ("sinkhorn", {"logits": ones(2, 9, 9)}, "n at most 8"),
        ("sinkhorn", {"iterations": 0}, "iterations must be at least 1"),
        ("sinkhorn", {"iterations": 101}, "iterations must be at most 100"),
        ("sinkhorn", {"eps": 0}, "eps must lie between"),
    ],
)
def test_an_invalid_argument_is_named(name, changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(ascend_kernels, name)(**VALID[name] | changes)
