"""Edge cases that every form of attention has. An option that an implementation does not offer drops out of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ascend_conformance._model.layouts import FAR_OUTER

Edge = dict[str, Any]
WINDOW: Edge = {"window": "given", "left": 17, "right": 2}
# The last key has the weight, so that a long row cannot lose its last tile unnoticed.
OCTAVE_BASE: Edge = {"B": 1, "Hkv": 1, "Hq": 1, "D": 4, "Dv": 4, "values.q": "last_key"}


def shared_edges(lengths: Callable[[int, int], Edge], tensors: Sequence[str], **options: str) -> Iterator[Edge]:
    """`lengths` gives the axes for about so many queries and keys in each request."""
    # Groups of heads that fill more than a tile.
    yield from (lengths(1, 20) | {"Hkv": 2, "Hq": 2 * group, "D": 8, "values.q": "any_key"} for group in (17, 131))
    yield lengths(70, 70) | {"Hkv": 2, "Hq": 6, "D": 8, "values.q": "any_key"}
    yield from ({"softcap": "30", "values.q": level} for level in ("large", "very_negative"))
    yield {"softcap": "0.5"}
    yield from (lengths(70, 5) | WINDOW | {"left": left, "right": 40} for left in (1, 100))
    # Options meet in the code that skips tiles and splits keys.
    for queries, keys in ((3, 100), (3, 1100), (70, 150)):
        yield lengths(queries, keys) | WINDOW | {"softcap": "3", "scale": "0.37", **options}
    for name in tensors:
        yield from (
            lengths(70, 70) | {"Hkv": 3, "Hq": 3, "D": 4, "dtype": "float16", f"strides.{name}": layout}
            for layout in FAR_OUTER
        )
    yield {f"strides.{name}": "sliced" for name in tensors}


def long_edges(one_request: Callable[[int, int], Edge], **options: str) -> Iterator[Edge]:
    """Gives the options many tiles of queries and keys. `one_request` gives the axes for so many of each."""
    narrow = {"B": 1, "Hkv": 1, "Hq": 1, "D": 4}
    yield narrow | one_request(1100, 1100) | {"values.q": "diagonal"}
    yield narrow | one_request(300, 600) | {"Hkv": 2, "Hq": 4, "scale": "0.37"}
    yield narrow | one_request(400, 1500) | {"window": "given", "left": 600, "right": 300, "values.q": "window_edge"}
    yield narrow | one_request(3, 4500) | {"window": "given", "left": 4200, "softcap": "3", **options}
    # Numbers that float16 cannot hold.
    yield from ({"dtype": "bfloat16", "values.v": size} for size in ("huge", "tiny"))
