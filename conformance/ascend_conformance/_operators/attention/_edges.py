"""Edge cases that every form of attention has. An option that an implementation lacks drops out of them."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from ascend_conformance._model.layouts import FAR_OUTER
from ascend_conformance._operators._shared import Edge

LLAMA_3_8B: Edge = {"Hq": 32, "Hkv": 8, "D": 128, "dtype": "bfloat16"}
QWEN_2_5_7B: Edge = {"Hq": 28, "Hkv": 4, "D": 128, "dtype": "bfloat16"}
DEEPSEEK_V3: Edge = {"Hq": 128, "Hkv": 128, "D": 192, "Dv": 128, "dtype": "bfloat16"}

ONE_HEAD: Edge = {"B": 1, "Hkv": 1, "Hq": 1}
WITH_CAUSAL: Edge = {"causal": "True"}
WINDOW: Edge = {"window": "given", "left": 17, "right": 2}
# A position that is added to this overflows 32 bits.
WIDEST_WINDOW: Edge = {"window": "given", "left": 2**31 - 1, "right": 2**31 - 1}
# The last key has the weight, so that a long row cannot lose its last tile unnoticed.
OCTAVE_BASE: Edge = ONE_HEAD | {"D": 4, "Dv": 4, "values.q": "last_key"}

# Gives an operator's axes for about so many queries and keys in each request.
AxesForLengths = Callable[[int, int], Edge]


def shared_edges(with_lengths: AxesForLengths, tensors: Sequence[str], **options: str) -> Iterator[Edge]:
    """Yields the short edge cases. `tensors` names q, k and v, and `options` are further ones to combine."""
    # Groups of heads that fill more than a tile.
    for group in (17, 131):
        yield with_lengths(1, 20) | {"Hkv": 2, "Hq": 2 * group, "D": 8, "values.q": "any_key"}
    yield with_lengths(70, 70) | {"Hkv": 2, "Hq": 6, "D": 8, "values.q": "any_key"}
    # Scores far past the softcap, where a hand-written tanh overflows.
    for level in ("large", "very_negative"):
        yield {"softcap": "30", "values.q": level}
    yield {"softcap": "0.5"}
    # Windows that are wider than the keys are many.
    for left in (1, 100):
        yield with_lengths(70, 5) | WINDOW | {"left": left, "right": 40}
    # Options meet in the code that skips tiles and splits keys.
    for queries, keys in ((3, 100), (3, 1100), (70, 150)):
        yield with_lengths(queries, keys) | WINDOW | {"softcap": "3", "scale": "0.37", **options}
    # Offsets past 32 bits, along each outer axis of each tensor.
    for name, layout in itertools.product(tensors, FAR_OUTER):
        yield with_lengths(70, 70) | {"Hkv": 3, "Hq": 3, "D": 4, "dtype": "float16", f"strides.{name}": layout}
    yield {f"strides.{name}": "sliced" for name in tensors}


def long_edges(with_lengths: AxesForLengths, **options: str) -> Iterator[Edge]:
    """Yields edge cases that give the options many tiles of queries and keys."""
    narrow = ONE_HEAD | {"D": 4}
    yield narrow | with_lengths(1100, 1100) | {"values.q": "diagonal"}
    yield narrow | with_lengths(300, 600) | {"Hkv": 2, "Hq": 4, "scale": "0.37"}
    two_sided: Edge = {"window": "given", "left": 600, "right": 300, "values.q": "window_edge"}
    if "causal" in with_lengths(400, 1500):
        # A causal mask would hide the window's right side.
        two_sided["causal"] = "False"
    yield narrow | with_lengths(400, 1500) | two_sided
    yield narrow | with_lengths(3, 4500) | {"window": "given", "left": 4200, "softcap": "3", **options}
    # Numbers that float16 cannot hold.
    for size in ("huge", "tiny"):
        yield {"dtype": "bfloat16", "values.v": size}
