"""The gated delta rule and KDA in decoding, with the state after every token stored in a pool."""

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
from ascend_conformance._operators._option_axes import only_with
from ascend_conformance._operators._shared import Array
from ascend_conformance._operators.delta_rule import _shared as shared
from ascend_conformance._operators.delta_rule._bounds import Tokens, bounded, radii
from ascend_conformance._operators.delta_rule._step_edges import EDGES, MODELS, WORKLOADS
from ascend_conformance._operators.delta_rule._step_laws import STEP_LAWS
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.rounding import roundoff
from ascend_conformance.tolerances import Custom
from ascend_references.internal import delta_rule_tokens, loaded_slots

# What it costs to run one head of a token, whatever the head sizes are.
_TOKEN_COST = 1500
# A step in fp32, with its sums over a key, errs by less than operands with this roundoff would.
_FP32_STEP_ERROR = 2.0**-16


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
    operand_radius = torch.zeros_like(after)
    operand_radius[stored] = radius.states[has_slot].mT
    decay_radius = torch.zeros_like(after)
    decay_radius[stored] = radius.decay_share[has_slot].mT * after[stored].abs()
    # A kernel that goes token by token need not round its operands, so that is only inside the loose bound.
    share = _FP32_STEP_ERROR / roundoff(q.dtype)
    expected_out = bounded("out", out, v.dtype, radius.out, share * radius.out)
    expected_states = bounded(
        "states", after, states.dtype, operand_radius + decay_radius, share * operand_radius + decay_radius
    )
    ignored = ~has_slot[:, None, None].expand(out.shape)
    return [
        replace(expected_out, gain_limit=torch.finfo(v.dtype).eps, ignored=ignored),
        replace(expected_states, rows=pool.rows),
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
        strides_axis("accepted", may_repeat=False, **only_with("accepted")),
    ],
    build=_build,
    mutated=["states"],
    tolerance=Custom(_expect, on_copies=False),
    cost=_cost,
    edge_cases=EDGES,
    invalid={
        **shared.INVALID,
        "states for twice as many heads": lambda given: {"states": given["states"].repeat(1, 2, 1, 1)},
        "slots past the end of the pool": lambda given: {"slots": given["slots"] + len(given["states"])},
    },
    laws=STEP_LAWS,
    _details=Details(
        signature="q [T, Hk, Dk], k, v [T, Hv, Dv], g [T, Hv] or [T, Hv, Dk], beta [T, Hv], cu_seqlens [B + 1],"
        " states [N, Hv, Dv, Dk], slots [T] -> out [T, Hv, Dv]",
        octave_base={"Hk": 1, "Hv": 1, "padding": "all_but_last", "values.slots": "ends"},
        npu_adapters=["recurrent_gated_delta_rule"],
        models=MODELS,
        resampled_axes=("values.k", "values.g", "values.lengths", "values.slots", "padding", "law"),
        workloads=WORKLOADS,
        work=_work,
    ),
)
