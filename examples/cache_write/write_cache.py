"""A paged cache write: an input that is changed in place, and slots that are distinct or -1."""

from ascend_conformance import Input, operator


@operator(
    inputs={
        "keys": "T H D",
        "cache": Input("pages page_size H D", mutated=True),
        "slots": Input("T", "int32", low=0, high="pages*page_size", unique=True, padding=-1),
    },
    sizes="T=0.. H=1..8 D=1..256 page_size=1..128",
    constraints=["T <= pages * page_size"],
    edge_cases=[{"T": 128, "pages": 8, "page_size": 16, "values.slots": "ends"}],
)
def write_cache(keys, cache, slots):
    """Writes each token's key into its slot. A token whose slot is -1 is padding, and is skipped."""
    is_real = slots >= 0
    real_slots = slots[is_real].long()
    page_size = cache.shape[1]
    cache[real_slots // page_size, real_slots % page_size] = keys[is_real]
