"""The edge cases and model shapes of `sparse_attention`."""

from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.attention._batch_edges import CHUNKS, DRAFTS, IN_USE
from ascend_conformance._operators.attention._latent_edges import (
    DEEPSEEK,
    LATENT_CHANGES,
    LATENT_OCTAVES,
    LONG_ROWS,
    PLAIN_LATENT,
)
from ascend_conformance._operators.attention._selections import ENTRY_AIMS

_PLAIN: Edge = PLAIN_LATENT | {"K": 20}
# The keys that these recipes aim at are selected by these.
_SELECTION_FOR_AIM = {"diagonal": "recent", "last_key": "recent", "hidden_key": "hidden", "first_key": "in_order"}


def _with_target_selected(edge: Edge) -> Edge:
    """Adapts a case of dense attention. A key that gets the weight tests little unless an entry names it."""
    aim = str(edge.get("values.q"))
    if aim in _SELECTION_FOR_AIM:
        return edge | {"values.indices": _SELECTION_FOR_AIM[aim]}
    if aim == "any_key":
        return edge | {"values.q": "any_entry"}
    if aim in ("tile_edge", "rising"):
        return edge | {"K": edge["Skv"], "values.indices": "sorted"}
    return edge


_CHANGES: list[Edge] = [
    # Padding that is taken for the first key or the last, in rows of which it fills some, nearly all and all.
    *(Edge({"values.indices": "short", "values.q": aim}) for aim in ("normal", "first_key", "last_key")),
    {"K": 300, "values.indices": "one"},
    # Padding that fetches from the cache's first or last page, which no request uses.
    {"pages": 1000, "values.indices": "short"},
    *(DRAFTS | {"values.indices": "empty_rows", "sinks": sinks} for sinks in ("none", "normal")),
    {"K": 0},
    {"K": 1},
    # The weight on one selected key, or on its neighbour, among entries that end inside a tile.
    *(DRAFTS | Edge({"K": 131, "Skv": 300, "values.q": aim}) for aim in ENTRY_AIMS),
    # Blocks: within a page, across pages, and cut by the diagonal or by the last key.
    *(
        DRAFTS | Edge({"K": 5, "Skv": 203, "block_size": size, "values.q": aim})
        for size, aim in (("4", "beside_entry"), ("3", "last_entry"), ("24", "any_entry"), ("64", "last_entry"))
    ),
    CHUNKS | {"K": 3, "block_size": "2", "values.indices": "hidden", "values.q": "hidden_key"},
    CHUNKS | {"K": 3, "block_size": "3", "values.indices": "hidden", "values.q": "hidden_key"},
    {"K": 3, "Skv": 203, "block_size": "128", "page_size": 128, "values.indices": "recent", "values.q": "last_key"},
    {"block_size": "8", "values.indices": "short", "values.q": "first_key"},
    # Hidden entries: whole tiles of them before visible ones, and rows that have no others.
    CHUNKS | {"B": 1, "Tq": 140, "Skv": 150, "K": 150, "values.indices": "hidden_first"},
    CHUNKS | {"K": 2, "values.indices": "hidden_first"},
    CHUNKS | {"K": 70, "values.indices": "hidden", "values.lengths": "few_keys"},
    # Without a diagonal.
    *(
        CHUNKS | {"causal": "False", "values.indices": "recent", "values.q": "last_key", "values.lengths": recipe}
        for recipe in ("ragged", "few_keys")
    ),
    CHUNKS | {"causal": "False", "block_size": "4", "K": 30},
    # Every key, which is dense attention.
    CHUNKS | {"K": 70, "values.indices": "in_order"},
    # Sinks: in requests that have no key, far from the scores, in several tiles of heads, and among split entries.
    {"values.lengths": "empty_last", "sinks": "normal", "strides.sinks": "stepped"},
    {"H": 70, "sinks": "extreme"},
    {"B": 2, "Skv": 2500, "K": 2048, "page_size": 128, "sinks": "normal", "values.q": "last_entry"},
    {"Skv": 1100, "K": 1100, "sinks": "normal", "values.indices": "short", "values.q": "negative"},
    # Strides.
    *(DRAFTS | {"strides.indices": layout} for layout in ("transposed", "padded", "far")),
    # The laws.
    *(DRAFTS | {"law": law, "block_size": size, "K": 6} for law in ("dense", "freed") for size in ("none", "4")),
    # Positions that 16 bits cannot hold.
    {"B": 1, "Skv": 70_001, "C": 2, "R": 2, "page_size": 128, "values.indices": "recent"},
    *(edge | {"K": edge["Skv"], "values.indices": "in_order"} for edge in LONG_ROWS),
    *map(_with_target_selected, LATENT_CHANGES),
]
# The first has even lengths and pages in order, so that a failure in it is easy to read.
EDGES: list[Edge] = [_PLAIN | {"pages": 20, "max_pages": 5}, *(_PLAIN | IN_USE | change for change in _CHANGES)]
OCTAVES: Edge = LATENT_OCTAVES | {"values.indices": "recent"}

_TOP_2048: Edge = DEEPSEEK | {"K": 2048}
MODELS: list[Edge] = [
    IN_USE | _TOP_2048 | {"B": 2, "H": 128, "Skv": 3000},
    IN_USE | _TOP_2048 | DRAFTS | {"B": 2, "Tq": 4, "H": 64, "Skv": 700, "values.q": "last_entry"},
    IN_USE | DEEPSEEK | CHUNKS | {"B": 1, "Tq": 5, "H": 64, "K": 512, "Skv": 1000, "sinks": "normal"},
]
WORKLOADS: dict[str, Edge] = {
    "DeepSeek-V3.2 decode": _TOP_2048 | {"B": 2, "H": 128, "Skv": 8192},
    "GLM-5 chunked prefill": _TOP_2048 | CHUNKS | {"B": 1, "Tq": 512, "H": 64, "Skv": 8192},
}
