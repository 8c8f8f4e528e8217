"""Edge cases for every operator whose `H` heads share keys that lie in pages."""

import itertools
from collections.abc import Iterator, Sequence

from ascend_conformance._model import lengths
from ascend_conformance._operators._shared import Edge

# A cache as a server has it after a while.
IN_USE: Edge = {"values.lengths": "ragged", "values.block_table": "shuffled", "values.unused": "nan"}
CHUNKS: Edge = {"cu_seqlens_q": "given", "Tq": 23, "Skv": 70}
# A few queries for each request, as in speculative decoding.
DRAFTS: Edge = {"cu_seqlens_q": "given", "Tq": 9, "values.lengths": "even"}
ONE_HEAD: Edge = {"B": 1, "H": 1}


def batch_edges(per_query: Sequence[str], caches: Sequence[str]) -> Iterator[Edge]:
    """Yields changes to a plain case of three requests, given the names of the operator's tensors."""
    # Heads that end inside a tile, and that fill several.
    for heads in (17, 131):
        yield {"H": heads, "values.q": "any_key"}
    yield CHUNKS | {"B": 2, "H": 70, "Tq": 5, "values.q": "diagonal"}
    # Lengths just before, at and just after the end of a page.
    for size in (7, 128):
        yield {"B": 6, "Skv": 300, "page_size": size, "values.lengths": "page_edges", "values.q": "tile_edge"}
    yield {"Skv": 20, "page_size": 1, "values.q": "last_key"}
    yield {"Skv": 300, "page_size": 80, "values.q": "first_key"}
    # Requests without queries or keys, queries that see no key, and one long request among short ones.
    for recipe in lengths.EMPTY:
        yield {"B": 5, "values.lengths": recipe}
    for recipe in (*lengths.EMPTY, "few_keys", "few_queries", "one_long"):
        yield CHUNKS | {"B": 5, "values.lengths": recipe}
    # At most one query in each request, which looks like a decode and is none.
    yield {"B": 5, "cu_seqlens_q": "given", "Tq": 3, "values.lengths": "empty_first"}
    # As many queries as requests, but not one for each.
    yield {"B": 5, "cu_seqlens_q": "given", "Tq": 5, "values.lengths": "few_queries"}
    # A diagonal that is off by one, or that ends in the wrong corner.
    for aim, form in itertools.product(("diagonal", "hidden_key"), (CHUNKS, DRAFTS)):
        yield form | {"values.q": aim}
    yield CHUNKS | {"B": 1, "Tq": 70, "values.q": "diagonal"}
    # Spare table entries that name other pages or none, and pages that requests share.
    for recipe in ("stale", "wild"):
        yield {"values.unused": recipe}
    yield {"values.unused": "wild", "values.lengths": "empty_first"}
    yield {"values.block_table": "shared", "Skv": 100}
    # Strides, and offsets past 32 bits along each outer axis.
    for name, layout in itertools.product((*per_query, *caches), ("permuted", "stepped", "padded")):
        yield DRAFTS | {f"strides.{name}": layout}
    for name, layout in itertools.product((*per_query, *caches), ("far", "far_second")):
        yield DRAFTS | {"dtype": "float16", "values.block_table": "highest", f"strides.{name}": layout}
    yield {"strides.block_table": "padded"}
    yield {"strides.block_table": "transposed"}
    yield {"strides.kv_lengths": "stepped"}
    yield DRAFTS | {"strides.cu_seqlens_q": "stepped"}
    yield {"out": "given", "strides.out": "permuted"}
    # The laws.
    for law in ("alone", "repeat", "unused"):
        yield {"Skv": 200, "dtype": "bfloat16", "law": law}
    yield CHUNKS | {"law": "alone"}
    yield {"values.unused": "zeros", "law": "unused"}
    # Empty tensors.
    yield {"B": 0}
    yield {"cu_seqlens_q": "given", "Tq": 0, "values.lengths": "empty_first"}
    for width in (0, 1):
        yield {"Skv": 0, "max_pages": width, "values.lengths": "empty_first"}
    # Enough keys for a kernel to split them. Some parts are empty.
    yield {"Skv": 2500, "page_size": 128, "values.q": "any_key", "law": "alone"}
    yield DRAFTS | {"Skv": 2050, "page_size": 128, "values.q": "diagonal"}
    # More requests than a chip has cores.
    yield {"B": 49, "Skv": 3}
