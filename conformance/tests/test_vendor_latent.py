"""The CPU answers for torch_npu's latent and sparse attention, and the adapters that call them."""

import pytest
import torch

import ascend_references
import ascend_sim
from ascend_conformance._torch_npu_cpu.install import answer_from_references
from ascend_kernels import npu


@pytest.fixture
def vendor():
    with ascend_sim.simulate():
        answer_from_references()
        import torch_npu

        yield torch_npu


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).half()


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


# Two requests with one query each. Each has one page, so a cache is also a padded batch.
Q, Q_ROPE, LATENT, ROPE = normal(2, 4, 8), normal(2, 4, 2), normal(2, 6, 8), normal(2, 6, 2)
TABLE, LENGTHS = ints([0], [1]), ints(5, 3)
MLA = Q, Q_ROPE, LATENT, ROPE, TABLE, LENGTHS


@pytest.mark.parametrize(
    ("layout", "as_input", "as_output"),
    [
        ("TND", lambda x: x, lambda x: x),
        ("TND_NTD", lambda x: x, lambda x: x.transpose(0, 1)),
        ("BNSD_NBSD", lambda x: x[:, :, None], lambda x: x.transpose(0, 1)[:, :, None]),
        ("BSND_NBSD", lambda x: x[:, None], lambda x: x.transpose(0, 1)[:, :, None]),
        ("BSH_NBSD", lambda x: x.flatten(1)[:, None], lambda x: x.transpose(0, 1)[:, :, None]),
        ("BNSD_BSND", lambda x: x[:, :, None], lambda x: x[:, None]),
    ],
)
def test_inference_takes_rope_parts_and_gives_each_output_layout(vendor, layout, as_input, as_output):
    out, lse = vendor.npu_fused_infer_attention_score_v2(
        as_input(Q),
        LATENT[:, None],
        LATENT[:, None],
        query_rope=as_input(Q_ROPE),
        key_rope=ROPE[:, None],
        num_query_heads=4,
        num_key_value_heads=1,
        softmax_scale=0.3,
        input_layout=layout,
        block_table=TABLE,
        actual_seq_qlen=[1, 2] if "T" in layout else None,
        actual_seq_kvlen=LENGTHS.tolist(),
        return_softmax_lse=True,
    )
    right, right_lse = ascend_references.mla_attention(*MLA, 0.3)
    torch.testing.assert_close((out, lse.view(2, 4)), (as_output(right), right_lse))


def test_a_prefill_takes_rope_parts_without_pages(vendor):
    q, k, v, q_rope, k_rope = normal(5, 2, 8), normal(6, 2, 8), normal(6, 2, 4), normal(5, 2, 3), normal(6, 2, 3)
    options = {"num_heads": 2, "input_layout": "TND", "actual_seq_lengths": [2, 5], "actual_seq_lengths_kv": [4, 6]}
    out, _ = vendor.npu_fused_infer_attention_score(q, k, v, query_rope=q_rope, key_rope=k_rope, **options)
    joined = torch.cat([q, q_rope], -1), torch.cat([k, k_rope], -1)
    right, _ = ascend_references.varlen_attention(*joined, v, ints(0, 2, 5), ints(0, 4, 6), scale=1.0)
    torch.testing.assert_close(out, right)
    with pytest.raises(ValueError, match="go together"):
        vendor.npu_fused_infer_attention_score(q, k, v, query_rope=q_rope, **options)


def test_a_cache_in_the_nz_format_is_refused(vendor):
    cache = LATENT.view(2, 1, 2, 6, 4)
    with pytest.raises(ascend_sim.Unsupported, match="NZ"):
        vendor.npu_fused_infer_attention_score(
            Q, cache, cache, num_heads=4, input_layout="TND", block_table=TABLE, actual_seq_lengths_kv=[5, 3]
        )


@pytest.mark.parametrize("causal", [False, True])
def test_the_adapters_of_sparse_attention_and_of_its_indexer_fit_together(vendor, causal):
    options = {"cu_seqlens_q": ints(0, 2, 2), "causal": causal}
    scoring = Q, LATENT, Q_ROPE[..., 0], TABLE, LENGTHS, 3
    indices = npu.lightning_indexer(*scoring, **options)
    assert indices.equal(ascend_references.lightning_indexer(*scoring, **options))
    out, _ = npu.sparse_flash_attention(*MLA, indices, 0.3, **options)
    torch.testing.assert_close(out, ascend_references.sparse_attention(*MLA, indices, 0.3, **options)[0])


def test_latent_attention_takes_several_queries_for_each_request(vendor):
    arguments = normal(5, 32, 8), normal(5, 32, 2), LATENT, ROPE, TABLE, LENGTHS, 0.3
    results = npu.infer_mla_attention(*arguments, cu_seqlens_q=ints(0, 3, 5))
    torch.testing.assert_close(results, ascend_references.mla_attention(*arguments, cu_seqlens_q=ints(0, 3, 5)))


def test_latent_attention_has_no_lse_before_cann_9(vendor):
    vendor._answers_as_cann = "8.3.RC1"
    out, lse = npu.infer_mla_attention(*MLA, 0.3)
    assert lse is None
    torch.testing.assert_close(out, ascend_references.mla_attention(*MLA, 0.3)[0])


def padded_sparse_attention(vendor, indices, value=LATENT):
    return vendor.npu_sparse_flash_attention(
        Q[:, None],
        LATENT[:, :, None],
        value[:, :, None],
        indices[:, None, None],
        0.3,
        query_rope=Q_ROPE[:, None],
        key_rope=ROPE[:, :, None],
        actual_seq_lengths_kv=LENGTHS,
        attention_mode=2,
        return_softmax_lse=True,
    )


def test_sparse_attention_gives_a_peak_and_a_sum_that_are_0_in_an_empty_row(vendor):
    indices = ints([4, 1, -1], [-1, -1, -1])
    out, peak, total = padded_sparse_attention(vendor, indices)
    assert peak.shape == total.shape == (2, 1, 1, 4)
    lse = (peak + total.log()).view(2, 4)
    torch.testing.assert_close((out[:, 0], lse), ascend_references.sparse_attention(*MLA, indices, 0.3))
    assert ((total[0] >= 1) & (total[0] <= 2)).all()
    assert not peak[1].any()


def test_sparse_attention_refuses_what_a_device_computes_in_another_way(vendor):
    for indices in (ints([-1, 1], [0, 1]), ints([0, 1, 2, 3], [5, 4, 3, 0])):
        with pytest.raises(ascend_sim.Unsupported, match="visible entries after"):
            padded_sparse_attention(vendor, indices)
    with pytest.raises(ascend_sim.Unsupported, match="values that differ"):
        padded_sparse_attention(vendor, ints([0], [0]), -LATENT)


def test_the_indexer_takes_padded_and_packed_keys(vendor):
    weights = Q_ROPE[..., 0]
    right = ascend_references.lightning_indexer(Q, LATENT, weights, TABLE, LENGTHS, 4)
    padded, _ = vendor.npu_lightning_indexer(
        Q[:, None], LATENT[:, :, None], weights[:, None], actual_seq_lengths_key=LENGTHS, sparse_count=4
    )
    assert padded.equal(right[:, None, None])
    keys = torch.cat([LATENT[0, :5], LATENT[1, :3]])[:, None]
    lengths = {"actual_seq_lengths_query": ints(1, 2), "actual_seq_lengths_key": ints(5, 8)}
    packed, _ = vendor.npu_lightning_indexer(
        Q, keys, weights, layout_query="TND", layout_key="TND", sparse_count=4, **lengths
    )
    assert packed.equal(right[:, None])
