"""Results are judged by the suite itself, in conformance/tests/test_builtin_kernels.py."""

import pytest
import torch

import ascend_kernels

TABLE, INDEX = torch.ones(2, 3), torch.tensor([1])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("softmax_lse", [[1.0]], "x must be a tensor"),
        ("softmax_lse", [TABLE.double()], "x must have dtype"),
        ("softmax_lse", [TABLE[0, 0]], "x must have at least one axis"),
        ("softmax_lse", [TABLE], "use an NPU, a GPU or ascend_sim"),
        ("gather", [TABLE[..., None], INDEX, 0], r"table must have shape \[R, C\]"),
        ("gather", [TABLE, INDEX[None], 0], "indices must have shape"),
        ("gather", [TABLE, INDEX + 1, 0], "indices holds 2"),
        ("gather", [TABLE, INDEX.to("meta"), 0], "indices is on meta"),
        ("gather", [TABLE.to(torch.int8), INDEX, 300], "default"),
        ("gather", [TABLE.int(), INDEX, float("nan")], "default"),
        ("reverse_by_length", [TABLE[None], INDEX + 2], "lengths holds 3"),
        ("reverse_by_length", [TABLE[None], -INDEX], "lengths holds -1"),
        ("reverse_by_length", [TABLE[None], INDEX.repeat(2)], "lengths has 2 entries"),
    ],
)
def test_an_invalid_argument_is_named(name, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(ascend_kernels, name)(*arguments)


Q, K, ENDS = torch.ones(1, 4, 3, 8), torch.ones(1, 2, 5, 8), torch.tensor([0, 1]).int()
VALID = {
    "attention": {"q": Q, "k": K, "v": K},
    "attention_backward": {"grad_out": Q, "q": Q, "k": K, "v": K, "out": Q, "lse": Q[..., 0]},
    "varlen_attention": dict.fromkeys("qkv", Q[:, :, 0]) | dict.fromkeys(["cu_seqlens_q", "cu_seqlens_k"], ENDS),
    "paged_attention": {"q": K[:, 0], "k_cache": K, "v_cache": K, "block_table": ENDS[None], "kv_lengths": ENDS[1:]},
    "merge_attention": {"outs": Q, "lses": Q[..., 0]},
}


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        *((name, {}, "use an NPU") for name in VALID),
        ("attention", {"q": Q[:, :3]}, "heads of q are not a multiple"),
        ("attention", {"v": K.half()}, "v must have dtype"),
        ("attention", {"v": torch.ones(1, 2, 5, 513)}, "v has head size 513"),
        ("attention", {"layout": "TND"}, "layout"),
        ("attention", dict.fromkeys("qkv", Q[0]) | {"layout": "BSH"}, "heads must be an integer"),
        ("attention", {"align": "left"}, "align"),
        ("attention", {"window": (-1, 0)}, "window must be at least 0"),
        ("attention", {"softcap": 0}, "softcap"),
        ("attention", {"scale": float("nan")}, "scale"),
        ("attention", {"sinks": torch.ones(2)}, "sinks"),
        ("attention", {"mask": torch.ones(2, 5).bool()}, "mask has shape"),
        ("attention_backward", {"grad_out": K}, "grad_out"),
        ("attention_backward", {"lse": Q[:, :, :2, 0]}, "lse"),
        ("varlen_attention", {"cu_seqlens_k": 2 * ENDS}, "cu_seqlens_k must rise"),
        ("paged_attention", {"kv_lengths": 5 * ENDS[1:]}, "kv_lengths holds 5"),
        ("paged_attention", {"kv_lengths": 3 * ENDS[1:]}, "block_table holds 1"),
        ("paged_attention", {"kv_start": ENDS}, "kv_start has 2 entries"),
        ("paged_attention", {"k_scale": K[0, 0]}, "go together"),
        ("merge_attention", {"lses": K[..., 0]}, "lses has shape"),
    ],
)
def test_an_invalid_argument_of_attention_is_named(name, changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(ascend_kernels, name)(**VALID[name] | changes)
