"""A problem's blocks cover every query once, and each is the same attention on fewer rows."""

import pytest
import torch

import ascend_references
from ascend_references import internal
from ascend_references._torch import problem
from ascend_references.internal import document_labels, document_order


@pytest.mark.parametrize(("elements", "count"), [(1, 30), (60, 18), (200, 6), (300, 3), (1 << 20, 1)])
def test_the_blocks_make_up_the_whole(monkeypatch, elements, count):
    generator = torch.Generator().manual_seed(0)
    q = torch.randn(3, 4, 5, 4, dtype=torch.float64, generator=generator)
    k, v = torch.randn(2, 3, 2, 7, 4, dtype=torch.float64, generator=generator)
    expected, _ = ascend_references.attention(q, k, v, causal=True)

    monkeypatch.setattr(problem, "_BLOCK_ELEMENTS", elements)
    parts = list(internal.dense_problem(q, k, v, causal=True).blocks())
    out = torch.zeros_like(expected)
    for rows, keys, block in parts:
        assert block.k.equal(k[keys])
        out[rows] += internal.over_keys(block.scores(block.products()).softmax(-1), block.v)
    assert len(parts) == count
    torch.testing.assert_close(out, expected)


def test_shuffled_documents_are_put_together():
    document = torch.tensor([0, 1, 0, 2, 1, 0])
    mask = (document[:, None] != document) | torch.ones(6, 6, dtype=torch.bool).triu(1)
    assert document_labels(mask).tolist() == [0, 1, 0, 3, 1, 0]
    assert document_order(mask).tolist() == [0, 2, 5, 1, 4, 3]
