"""Results are judged by the suite itself, in conformance/tests/test_own_kernels.py."""

import subprocess
import sys

import pytest
import torch

import ascend_kernels

TABLE, INDEX, MASK = torch.ones(2, 3), torch.tensor([1]), torch.ones(4, 6, dtype=torch.bool)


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
        ("coarsen_mask", [MASK, 4], "splits"),
        ("coarsen_mask", [MASK, -1], "splits"),
        ("coarsen_mask", [MASK, 2.0], "splits"),
        ("coarsen_mask", [MASK.byte(), 2], "mask"),
    ],
)
def test_an_invalid_argument_is_named(name, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(ascend_kernels, name)(*arguments)


def test_the_mask_operators_need_no_triton():
    code = (
        "import sys; sys.modules['triton'] = None; import ascend_kernels; print(ascend_kernels.coarsen_mask.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "coarsen_mask\n"
