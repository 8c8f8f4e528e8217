"""How the huge case of each kind of attention repeats one sequence or request."""

from ascend_conformance._model.batches import Batch
from ascend_conformance._operators._shared import Edge

_HEADS: Edge = {"dtype": "bfloat16", "Hkv": 8, "Hq": 8, "D": 128, "Dv": 128}
_DECODE: Edge = {"dtype": "bfloat16", "Skv": 20, "page_size": 16}
_PER_TOKEN = dict.fromkeys(["q", "k", "v", "grad_out", "out", "lse"], 0)
_PER_REQUEST = dict.fromkeys(["q", "q_rope", "indices", "block_table", "kv_lengths"], 0)


def _requests(elements: str, item: Edge) -> Batch:
    """All the requests read the same pages, as those with a common prefix do."""
    return Batch(
        count="B",
        totals=["Tq"],
        elements=elements,
        tensors=_PER_REQUEST,
        cumulative=["cu_seqlens_q"],
        item=_DECODE | item,
    )


DENSE_BATCH = Batch(count="B", elements="B*Hq*Sq*D", tensors=_PER_TOKEN, item=_HEADS | {"Sq": 65, "Skv": 65})
VARLEN_BATCH = Batch(
    count="B",
    totals=["Tq", "Tk"],
    elements="Tq*Hq*D",
    tensors=_PER_TOKEN,
    cumulative=["cu_seqlens_q", "cu_seqlens_k"],
    item=_HEADS | {"Tq": 257, "Tk": 257},
)
PAGED_BATCH = _requests("Tq*Hq*D", _HEADS | {"Hq": 64})
LATENT_BATCH = _requests("Tq*H*C", {"H": 64, "C": 128, "R": 64, "K": 8})
