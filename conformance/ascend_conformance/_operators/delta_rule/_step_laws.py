"""The laws of `gated_delta_rule_step`."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators._sequences import pick_below, spans
from ascend_conformance._operators._shared import first_result
from ascend_conformance._operators.delta_rule import _shared as shared
from ascend_conformance._oracle.laws import FollowUp, Law, repeat
from ascend_references.internal import loaded_slots

# A law copies the pool for each of its calls.
_LARGEST_POOL_FOR_LAWS = 1 << 20
_MOST_SINGLE_STEPS = 8


def _alone(given: Arguments, random: Random) -> FollowUp | None:
    """Runs one sequence by itself, unless it is empty or padding."""
    counts = given["cu_seqlens"].diff()
    number = pick_below(len(counts), random)
    tokens = spans(given["cu_seqlens"])[number]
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
            out[places] = first_result(run(**call | {"states": states, "slots": slots, "accepted": accepted}))
            sources = {place + 1: slot for place, slot in zip(places, slots.tolist())}
        return out, given | {"states": states}

    return FollowUp([], chain=chain)


def _has_small_pool(axes: CaseAxes) -> bool:
    return math.prod(axes.sizes("N", "Hv", "Dv", "Dk")) <= _LARGEST_POOL_FOR_LAWS


def _can_run_in_steps(axes: CaseAxes) -> bool:
    """A pool in bf16 would round the state between the calls."""
    return 1 < axes.size("L") <= _MOST_SINGLE_STEPS and axes["state_dtype"] == "float32" and _has_small_pool(axes)


STEP_LAWS = [
    repeat("v", _has_small_pool),
    Law(
        "alone",
        "its sequence is run alone",
        _alone,
        ["B", "L"],
        lambda axes: axes.size("B") > 1 and _has_small_pool(axes),
    ),
    Law("steps", "the tokens are run one at a time", _steps, ["B", "L"], _can_run_in_steps),
]
