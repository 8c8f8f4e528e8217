"""The gated delta rule and KDA in decoding, with the state after every token stored in a pool."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model import lengths
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators import _pools as pools
from ascend_conformance._operators._shared import Array, Edge
from ascend_conformance._operators.delta_rule import _shared as shared
from ascend_conformance._operators.delta_rule._bounds import Tokens, bounded, radii
from ascend_conformance._operators.delta_rule._shared import KDA, KIMI_LINEAR, QWEN3_NEXT
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.laws import FollowUp, Law, repeat
from ascend_conformance.tolerances import Custom
from ascend_references.internal import delta_rule_tokens, loaded_slots

# What it costs to run one head of a token, whatever the head sizes are.
_TOKEN_COST = 1500
# A law copies the pool for each of its calls.
_LARGEST_POOL_FOR_LAWS = 1 << 20
_MOST_SINGLE_STEPS = 8


def _lengths(axes: CaseAxes, random: Random) -> Array:
    """Gives each sequence's number of tokens. One of them has L, if any has tokens."""
    recipe = axes.choice("values.lengths")
    batch, longest = axes.sizes("B", "L")
    counts = np.full(batch, longest)
    if recipe != "even":
        counts = (1 + random.below(longest, [batch])) * ~lengths.is_empty(recipe, batch)
        running = np.flatnonzero(counts)
        counts[running[len(running) // 2 :][:1]] = longest
    return counts


def _is_padding(recipe: str, batch: int) -> Array:
    number = np.arange(batch)
    recipes = {
        # A stray -1 reaches the last slot, or memory before the pool.
        "some": number % 2 == 1,
        "tail": number >= (batch + 1) // 2,
        "all_but_last": number < batch - 1,
    }
    return np.asarray(recipes.get(recipe, np.zeros(batch, bool)))


def _accepted(recipe: str, counts: Array, random: Random) -> Array:
    if recipe == "none":
        return np.ones_like(counts)
    return np.maximum(counts, 1) if recipe == "all" else 1 + random.below(counts, counts.shape)


def _pool_shape(axes: CaseAxes) -> list[int]:
    return axes.sizes("N", "Hv", "Dv", "Dk")


def _build(axes: CaseAxes, random: Random) -> Arguments:
    counts = _lengths(axes, random / "lengths")
    is_padding = _is_padding(axes.choice("padding"), len(counts))
    has_slot = np.repeat(~is_padding, counts)
    slots = np.full(len(has_slot), -1)
    recipe = axes.choice("values.slots")
    slots[has_slot] = pools.choose_slots(recipe, int(has_slot.sum()), axes.size("N"), random / "slots")
    accepted = _accepted(axes.choice("accepted"), counts, random / "accepted")

    # Only the slots that are loaded hold a state. Those that are only stored to hold garbage, as all others do.
    last_accepted = (counts.cumsum() - counts + accepted - 1)[(counts > 0) & ~is_padding]
    is_loaded = torch.from_numpy(np.isin(np.flatnonzero(has_slot), last_accepted))
    shape = _pool_shape(axes)
    dtype = dtype_named(axes.choice("state_dtype"))
    unused = axes.choice("values.unused")
    contents = pools.garbage(unused, [len(is_loaded), *shape[1:]], dtype, random / "stored")
    contents[is_loaded] = shared.values_of_size(axes, [len(last_accepted), *shape[1:]], dtype, random / "S")
    return shared.build_tokens(axes, len(slots), random) | {
        "cu_seqlens": lengths.cumulative(counts),
        "states": pools.make_pool(shape, dtype, unused, random / "pool", slots[has_slot], contents),
        "slots": as_tensor(slots, torch.int32),
        "accepted": None if axes["accepted"] == "none" else as_tensor(accepted, torch.int32),
    }


def _expect(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    cu_seqlens: Tensor,
    states: Tensor,
    slots: Tensor,
    scale: float | None = None,
    accepted: Tensor | None = None,
    normalize: bool = False,
) -> list[BoundedResult]:
    pool = pools.PoolCopy(states, slots)
    places = pool.renumbered(slots)
    after = pool.values.double()
    out = ascend_references.gated_delta_rule_step(
        q, k, v.double(), g, beta, cu_seqlens, after, places, scale=scale, accepted=accepted, normalize=normalize
    )
    tokens = Tokens(*delta_rule_tokens(q, k, v, g, beta, scale, normalize))
    running = loaded_slots(cu_seqlens, places, accepted)
    first_states = pool.values[[slot for _, slot in running]].mT
    radius = radii(tokens, [span for span, _ in running], first_states, q.dtype, is_each_kept=True)

    has_slot = places >= 0
    stored = places[has_slot].long()
    state_radius = torch.zeros_like(after)
    state_radius[stored] = radius.states[has_slot].mT + radius.decay_share[has_slot].mT * after[stored].abs()
    ignored = ~has_slot[:, None, None].expand(out.shape)
    return [
        replace(bounded("out", out, v.dtype, radius.out), gain_limit=torch.finfo(v.dtype).eps, ignored=ignored),
        replace(bounded("states", after, states.dtype, state_radius), rows=pool.rows),
    ]


def _most_running_tokens(axes: CaseAxes) -> int:
    batch = axes.size("B")
    return axes.size("L") * (min(batch, 1) if axes["padding"] == "all_but_last" else batch)


def _cost(axes: CaseAxes) -> int:
    batch, longest, heads, key_width, value_width = axes.sizes("B", "L", "Hv", "Dk", "Dv")
    running = _most_running_tokens(axes) * (_TOKEN_COST + key_width * value_width)
    return heads * (running + batch * longest * (key_width + value_width)) + pools.pool_cost(_pool_shape(axes))


def _work(**given: Any) -> tuple[int, int]:
    """Counts the operations and the bytes of a call, for `bench`."""
    operations, moved = shared.work_on_tokens(given)
    loads = len(loaded_slots(given["cu_seqlens"], given["slots"], given["accepted"]))
    stores = int((given["slots"] >= 0).sum())
    return operations, moved + (loads + stores) * given["states"][0].nbytes


def _alone(given: Arguments, random: Random) -> FollowUp | None:
    """Runs one sequence by itself, unless it is empty or padding."""
    counts = given["cu_seqlens"].diff()
    number = int(random.below(len(counts), [1])[0])
    tokens = slice(*given["cu_seqlens"][number : number + 2].tolist())
    slots = given["slots"][tokens]
    if not (slots >= 0).any():
        return None
    call = shared.on_tokens(given, tokens, counts[number : number + 1]) | {"slots": slots}
    if given["accepted"] is not None:
        call["accepted"] = given["accepted"][number : number + 1]
    return FollowUp(
        [call],
        part=lambda result_number, result: result[slots.long() if result_number else tokens],
        rewritten=lambda result_number, result: result[slots.long()] if result_number else result,
    )


def _steps(given: Arguments, random: Random) -> FollowUp | None:
    """Makes one call for the first token of every sequence, one for the second, and so on."""
    running = loaded_slots(given["cu_seqlens"], given["slots"], given["accepted"])
    longest = max((span.stop - span.start for span, _ in running), default=0)
    if longest < 2:
        return None

    def chain(run: Callable[..., Any]) -> tuple[object, Arguments]:
        out = torch.zeros_like(given["v"])
        states = given["states"].clone()
        sources = {span.start: slot for span, slot in running}
        for step in range(longest):
            places = [span.start + step for span, _ in running if span.start + step < span.stop]
            slots = given["slots"][places]
            # A sequence of one token loads the slot to which it stores.
            states[slots.long()] = states[[sources[place] for place in places]]
            call = shared.on_tokens(given, torch.tensor(places), torch.ones_like(slots))
            accepted = None if given["accepted"] is None else torch.ones_like(slots)
            out[places] = run(**call | {"states": states, "slots": slots, "accepted": accepted})
            sources = {place + 1: slot for place, slot in zip(places, slots.tolist())}
        return out, given | {"states": states}

    return FollowUp([], chain=chain)


def _has_small_pool(axes: CaseAxes) -> bool:
    return int(np.prod(_pool_shape(axes))) <= _LARGEST_POOL_FOR_LAWS


def _can_run_in_steps(axes: CaseAxes) -> bool:
    """A pool in bf16 would round the state between the calls."""
    return 1 < axes.size("L") <= _MOST_SINGLE_STEPS and axes["state_dtype"] == "float32" and _has_small_pool(axes)


_PLAIN: Edge = {
    "B": 2,
    "L": 3,
    "Hk": 1,
    "Hv": 2,
    "Dk": 16,
    "Dv": 16,
    "values.lengths": "ragged",
    "values.slots": "shuffled",
}
_SPECULATIVE: Edge = {"accepted": "random"}
_CHANGES: list[Edge] = [
    *shared.EDGES,
    # Plain decoding, the smallest case, and no tokens.
    {"B": 5, "L": 1, "values.slots": "ends", "values.unused": "nan"},
    {"B": 1, "L": 1, "Hv": 1, "Dk": 1, "Dv": 1},
    {"B": 0},
    {"B": 1, "values.lengths": "empty_first"},
    # Padding, beside sequences that use the first slot and the last.
    *({"B": 4, "padding": recipe, "values.slots": "ends", "values.unused": "nan"} for recipe in ("some", "tail")),
    {"B": 4, "L": 1, "padding": "some", "state_dtype": "bfloat16"},
    # The slot that a sequence starts from.
    *({"B": 4, "L": 4, "accepted": recipe, "Dv": 8} for recipe in ("random", "all")),
    _SPECULATIVE | {"B": 5, "values.lengths": "empty_between", "padding": "tail", "strides.accepted": "stepped"},
    _SPECULATIVE | {"L": 8, "Dk": 8, "state_dtype": "bfloat16", "dtype": "float16", "values.lengths": "even", **KDA},
    # A state that is rounded from token to token.
    *(
        {"B": 1, "L": length, "values.g": "faint", "state_dtype": state_dtype, "gate": gate}
        for length, state_dtype in ((1, "float32"), (8, "bfloat16"), (33, "bfloat16"))
        for gate in ("per_head", "per_row")
    ),
    # Gates that overflow exp in a kernel that takes many tokens at once, and sequences longer than such a chunk.
    *({"L": 8, "values.g": "strong", "gate": gate} for gate in ("per_head", "per_row")),
    {"B": 1, "L": 70, "Hv": 1, "values.k": "correlated", "accepted": "all", "dtype": "float16"},
    # Strides.
    *({"Dv": 8, "strides.states": layout} for layout in ("padded", "permuted", "transposed", "stepped", "far")),
    {"strides.slots": "stepped"},
    _SPECULATIVE | {"law": "steps"},
    # More sequences than cores, and more heads in all than a grid may have programs.
    {"B": 49, "L": 1, "Hv": 1, "Dk": 4, "Dv": 4},
    {"B": 4099, "L": 1, "Hv": 16, "Dk": 1, "Dv": 1, "padding": "all_but_last"},
    # Slots whose offsets are past 32 bits.
    {"B": 1, "L": 2, "N": 2**15 + 3, "Hv": 4, "Dk": 128, "Dv": 128, "values.slots": "ends", "state_dtype": "bfloat16"},
]
_DECODE: Edge = {"values.slots": "shuffled", "L": 1}

OPERATOR = Operator(
    ascend_references.gated_delta_rule_step,
    axes=[
        *shared.AXES,
        Choice("state_dtype", "of the pool of states", ["float32", "bfloat16"]),
        Choice(
            "accepted", "how many tokens were accepted", ["none", ("random", "all")], {"random": 6}, option="accepted"
        ),
        Choice("padding", "the sequences whose slots are -1", ["none", ("some", "tail", "all_but_last")], {"none": 20}),
        Choice(
            "values.lengths",
            "whether the other sequences are as long as the longest",
            ["even", "ragged", lengths.EMPTY],
            {"even": 8, "ragged": 16},
        ),
        Size("B", "sequences", typical_max=9),
        Size("L", "the tokens of the longest sequence", typical_max=9, lowest=1),
        Size("N", "slots in the pool", typical_max=33, lowest=1, at_least=_most_running_tokens),
        pools.SLOTS,
        pools.UNUSED,
        strides_axis("states", may_repeat=False),
        strides_axis("slots", may_repeat=False),
        strides_axis("accepted", may_repeat=False, when=lambda axes: axes["accepted"] != "none", option="accepted"),
    ],
    build=_build,
    mutated=["states"],
    tolerance=Custom(_expect, on_copies=False),
    cost=_cost,
    edge_cases=[_PLAIN | change for change in _CHANGES],
    invalid={
        **shared.INVALID,
        "states for twice as many heads": lambda given: {"states": given["states"].repeat(1, 2, 1, 1)},
        "slots past the end of the pool": lambda given: {"slots": given["slots"] + len(given["states"])},
    },
    laws=[
        repeat("v", _has_small_pool),
        Law(
            "alone",
            "its sequence is run alone",
            _alone,
            ["B", "L"],
            lambda axes: axes.size("B") > 1 and _has_small_pool(axes),
        ),
        Law("steps", "the tokens are run one at a time", _steps, ["B", "L"], _can_run_in_steps),
    ],
    _details=Details(
        signature="q [T, Hk, Dk], k, v [T, Hv, Dv], g [T, Hv] or [T, Hv, Dk], beta [T, Hv], cu_seqlens [B + 1],"
        " states [N, Hv, Dv, Dk], slots [T] -> out [T, Hv, Dv]",
        octave_base={"Hk": 1, "Hv": 1, "padding": "all_but_last", "values.slots": "ends"},
        npu_adapters=["recurrent_gated_delta_rule"],
        models=[
            _DECODE | QWEN3_NEXT | {"B": 3, "N": 4},
            _DECODE | QWEN3_NEXT | _SPECULATIVE | {"B": 1, "L": 3, "N": 4099, "state_dtype": "bfloat16"},
            _DECODE | KIMI_LINEAR | {"B": 3, "N": 4, "padding": "tail"},
        ],
        resampled_axes=("values.k", "values.g", "values.lengths", "values.slots", "padding", "law"),
        workloads={
            "Qwen3-Next decode": _DECODE | QWEN3_NEXT | {"B": 32, "N": 64},
            "Kimi Linear decode": _DECODE | KIMI_LINEAR | {"B": 32, "N": 64},
        },
        work=_work,
    ),
)
