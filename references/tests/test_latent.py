"""Latent attention, its sparse form and the indexer."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ascend_references
import ascend_references.numpy

lengths, counts = st.integers(0, 6), st.integers(1, 3)


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def both(name, arguments):
    arrays = {key: value.numpy() if isinstance(value, torch.Tensor) else value for key, value in arguments.items()}
    return getattr(ascend_references, name)(**arguments), getattr(ascend_references.numpy, name)(**arrays)


def agree(name, arguments):
    for ours, theirs in zip(*both(name, arguments), strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-10, atol=1e-11, equal_nan=False, strict=True)


@st.composite
def batches(draw):
    """The arguments of `mla_attention`, with NaN in the unused slots and -1 in the unused table entries."""
    torch.manual_seed(draw(st.integers(0, 99)))
    heads, width, rope_width, page_size = (draw(counts) for _ in range(4))
    q_lengths, kv_lengths = torch.tensor(draw(st.lists(st.tuples(lengths, lengths), min_size=1, max_size=3))).int().T
    cu_seqlens_q = draw(st.sampled_from([None, torch.cat([torch.zeros(1), q_lengths.cumsum(0)]).int()]))
    tokens = len(kv_lengths) if cu_seqlens_q is None else int(cu_seqlens_q[-1])
    table = torch.randperm(18).int().view(3, 6)[: len(kv_lengths)]
    cache = normal(18, page_size, width + rope_width)
    for pages, length in zip(table, kv_lengths.tolist()):
        unused = torch.arange(length, 6 * page_size)
        cache[pages[unused // page_size], unused % page_size] = torch.nan
        pages[math.ceil(length / page_size) :] = -1
    return {
        "q": normal(tokens, heads, width),
        "q_rope": normal(tokens, heads, rope_width),
        "kv_cache": cache[..., :width],
        "rope_cache": cache[..., width:],
        "block_table": table,
        "kv_lengths": kv_lengths,
        "scale": 0.7,
        "cu_seqlens_q": cu_seqlens_q,
    }


def every_block(batch, block_size):
    """Gives `indices` that name each block of a query's request, in a random order."""
    queries = 1 if batch["cu_seqlens_q"] is None else batch["cu_seqlens_q"].diff()
    indices = torch.full((len(batch["q"]), 7), -1, dtype=torch.int32)
    for row, length in zip(indices, batch["kv_lengths"].repeat_interleave(queries).tolist()):
        blocks = math.ceil(length / block_size)
        row[:blocks] = torch.randperm(blocks)
    return indices


@given(batches())
def test_mla_is_paged_attention_on_the_joined_parts(batch):
    agree("mla_attention", batch)
    q = torch.cat([batch["q"], batch["q_rope"]], -1)
    k_cache = torch.cat([batch["kv_cache"], batch["rope_cache"]], -1)
    others = {name: batch[name] for name in ("block_table", "kv_lengths", "scale", "cu_seqlens_q")}
    paged = ascend_references.paged_attention(q, k_cache[:, :, None], batch["kv_cache"][:, :, None], **others)
    torch.testing.assert_close(ascend_references.mla_attention(**batch), paged)


@given(batches(), counts, lengths, st.booleans(), st.booleans())
def test_sparse_attention(batch, block_size, entries, causal, has_sinks):
    options = {"indices": every_block(batch, block_size)[:, :entries], "block_size": block_size, "causal": causal}
    agree("sparse_attention", batch | options | {"sinks": normal(batch["q"].shape[1]) if has_sinks else None})


@given(batches(), counts)
def test_selecting_every_key_gives_dense_attention(batch, block_size):
    sparse = ascend_references.sparse_attention(**batch, indices=every_block(batch, block_size), block_size=block_size)
    torch.testing.assert_close(sparse, ascend_references.mla_attention(**batch))


@given(batches(), st.integers(1, 8), st.booleans())
def test_lightning_indexer(batch, top_k, causal):
    arguments = {name: batch[name] for name in ("q", "block_table", "kv_lengths", "cu_seqlens_q")}
    arguments |= {"k_cache": batch["kv_cache"], "weights": batch["q_rope"][..., 0], "top_k": top_k, "causal": causal}
    ours, theirs = both("lightning_indexer", arguments)
    np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


KEYS = torch.tensor([[[1.0], [-2], [3], [4]]])
PAGES = {"block_table": torch.zeros(1, 1).int(), "kv_lengths": torch.tensor([4]).int()}
ZEROS = torch.zeros(1, 1, 1)
SPARSE = {"q": ZEROS, "q_rope": ZEROS, "kv_cache": KEYS, "rope_cache": KEYS, "scale": 1.0, **PAGES}
SPARSE["indices"] = torch.tensor([[2, 3, -1, -1]]).int()
INDEXER = {"q": torch.tensor([[[1.0], [-1]]]), "k_cache": KEYS, "weights": torch.tensor([[-1.0, 1]]), **PAGES}


def test_padding_names_no_key():
    out, lse = ascend_references.sparse_attention(**SPARSE)
    assert (out.item(), lse.item()) == (3.5, pytest.approx(math.log(2)))


def test_a_row_without_entries_has_only_its_sink():
    arguments = SPARSE | {"indices": torch.tensor([[-1]]).int(), "sinks": torch.tensor([1.5])}
    assert [result.item() for result in ascend_references.sparse_attention(**arguments)] == [0, 1.5]


def test_the_indexer_weighs_each_head_after_its_relu():
    assert ascend_references.lightning_indexer(**INDEXER, top_k=5).tolist() == [[1, 0, 2, 3, -1]]


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [
        ("sparse_attention", SPARSE | {"indices": torch.tensor([[4]])}, "indices"),
        ("sparse_attention", SPARSE | {"indices": torch.tensor([[0], [1]])}, "indices"),
        ("sparse_attention", SPARSE | {"block_size": 0}, "block_size"),
        ("sparse_attention", SPARSE | {"rope_cache": KEYS.repeat(1, 1, 2)}, "rope_cache"),
        ("sparse_attention", SPARSE | {"kv_lengths": torch.tensor([5])}, "kv_lengths"),
        ("lightning_indexer", INDEXER | {"top_k": 0}, "top_k"),
        ("lightning_indexer", INDEXER | {"top_k": 1, "weights": torch.ones(1, 3)}, "weights"),
    ],
)
def test_invalid_arguments_are_named(name, arguments, named):
    with pytest.raises(ValueError, match=named):
        getattr(ascend_references, name)(**arguments)
