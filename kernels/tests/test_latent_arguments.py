"""Results are judged by the suite itself, in conformance/tests/test_builtin_kernels.py."""

import pytest
import torch

import ascend_kernels
import ascend_references
import ascend_sim
from ascend_kernels._triton.attention import indexer


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


Q, CACHE, ENDS = torch.ones(1, 4, 8).half(), torch.ones(2, 3, 8).half(), ints(0, 1)
PAGES = {"block_table": ints([1, 0]), "kv_lengths": ints(5)}
MLA = {"q": Q, "q_rope": Q[..., :2], "kv_cache": CACHE, "rope_cache": CACHE[..., :2], **PAGES, "scale": 1.0}
VALID = {
    "mla_attention": MLA,
    "sparse_attention": MLA | {"indices": ints([4, -1])},
    "lightning_indexer": {"q": Q, "k_cache": CACHE, "weights": Q[..., 0], **PAGES, "top_k": 2},
    "varlen_attention_backward": dict.fromkeys(["grad_out", "q", "k", "v", "out"], Q)
    | {"lse": Q[..., 0].float(), "cu_seqlens_q": ENDS, "cu_seqlens_k": ENDS},
}


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        *((name, {}, "use an NPU") for name in VALID),
        ("mla_attention", {"scale": None}, "scale must be a number"),
        ("mla_attention", {"q_rope": Q[:, :3, :2]}, "q_rope has shape"),
        ("mla_attention", {"q_rope": Q[..., :0]}, "q_rope has head size 0"),
        ("mla_attention", {"q": Q.repeat(1, 1, 65)}, "q has head size 520, which is not between 1 and 512"),
        ("mla_attention", {"rope_cache": CACHE}, "but rope_cache has 8"),
        ("mla_attention", {"rope_cache": CACHE[:1, :, :2]}, "rope_cache has shape"),
        ("mla_attention", {"kv_cache": CACHE.float()}, "kv_cache must have dtype"),
        ("mla_attention", {"block_table": ints([1, 2])}, "block_table holds 2"),
        ("sparse_attention", {"indices": ints([0, 5])}, r"indices\[0, 1\] is 5"),
        ("sparse_attention", {"indices": ints([-2])}, r"indices\[0, 0\] is -2"),
        ("sparse_attention", {"indices": ints([3]), "block_size": 2}, "below the request's 3 blocks"),
        ("sparse_attention", {"indices": ints([0], [0])}, "indices has 2 rows"),
        ("sparse_attention", {"indices": ints([0]).long()}, "indices must have dtype"),
        ("sparse_attention", {"block_size": 0}, "block_size must be at least 1"),
        ("sparse_attention", {"sinks": torch.ones(3)}, "sinks has 3 entries"),
        ("lightning_indexer", {"q": Q.float()}, "q must have dtype"),
        ("lightning_indexer", {"weights": Q[:, :3, 0]}, "weights must have shape"),
        ("lightning_indexer", {"top_k": 0}, "top_k must be at least 1"),
        ("lightning_indexer", {"kv_lengths": ints(7)}, "kv_lengths holds 7"),
        ("varlen_attention_backward", {"out": Q[..., :2]}, "out has shape"),
        ("varlen_attention_backward", {"lse": Q[..., 0]}, "lse must have dtype"),
        ("varlen_attention_backward", {"cu_seqlens_k": ints(0, 0, 1)}, "cu_seqlens_k has 3"),
    ],
)
def test_an_invalid_argument_is_named(name, changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(ascend_kernels, name)(**VALID[name] | changes)


def test_the_indexer_takes_many_queries_in_turns_and_puts_the_earlier_of_equal_keys_first(monkeypatch):
    """Small whole numbers make every score exact, and many of them equal."""
    generator = torch.Generator().manual_seed(0)
    shapes = (9, 3, 4), (6, 4, 4), (9, 3)
    q, k_cache, weights = (torch.randint(-2, 3, shape, generator=generator).half() for shape in shapes)
    tensors = q, k_cache, weights, ints([4, 0, 2], [5, 1, 3]), ints(11, 7)
    ends = ints(0, 5, 9)
    monkeypatch.setattr(indexer, "_MOST_SCORES", 2 * 11)
    with ascend_sim.simulate() as simulation:
        indices = indexer.lightning_indexer(*(x.npu() for x in tensors), 6, cu_seqlens_q=ends.npu()).cpu()
    assert simulation.launches == 5
    assert indices.equal(ascend_references.lightning_indexer(*tensors, 6, cu_seqlens_q=ends))
