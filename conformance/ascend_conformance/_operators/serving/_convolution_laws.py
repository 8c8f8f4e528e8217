"""The laws of `causal_conv1d`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.lengths import cumulative
from ascend_conformance._model.random import Random
from ascend_conformance._operators._pools import is_filled
from ascend_conformance._operators._sequences import cut_in_two, prefill_and_steps
from ascend_conformance._operators._shared import first_result
from ascend_conformance._oracle.laws import FollowUp, Law, repeat


def _in_calls(given: Arguments, shares: list[Tensor]) -> FollowUp | None:
    """Feeds the sequences in several calls. Each of the `shares` gives one call's number of tokens for every sequence.

    A call leaves out the sequences that have no tokens in it.
    """
    shares = [share for share in shares if share.any()]
    if len(shares) < 2:
        return None

    def chain(run: Callable[..., Any]) -> tuple[object, Arguments]:
        states = given["states"].clone()
        out = torch.zeros(given["x"].shape, dtype=given["x"].dtype)
        done = torch.zeros_like(shares[0])
        for share in shares:
            is_in = share > 0
            starts = (given["cu_seqlens"][:-1] + done)[is_in].tolist()
            tokens = torch.cat([start + torch.arange(count) for start, count in zip(starts, share[is_in].tolist())])
            changes = {"slots": given["slots"][is_in], "cu_seqlens": cumulative(share[is_in].numpy())}
            if given.get("has_state") is not None:
                changes["has_state"] = (given["has_state"] | (done > 0))[is_in]
            out[tokens] = first_result(run(x=given["x"][tokens], states=states, **changes))
            done = done + share
        return out, {"states": states}

    return FollowUp([], chain=chain)


def _cut(given: Arguments, random: Random) -> FollowUp | None:
    return _in_calls(given, cut_in_two(given["cu_seqlens"], random))


def _steps(given: Arguments, random: Random) -> FollowUp | None:
    return _in_calls(given, prefill_and_steps(given["cu_seqlens"]))


def _alone(given: Arguments, random: Random) -> FollowUp | None:
    live = ((given["slots"] >= 0) & (given["cu_seqlens"].diff() > 0)).nonzero().flatten().tolist()
    if len(given["slots"]) < 2 or not live:
        return None
    sequence = int(random.among(live, [1])[0])
    start, end = given["cu_seqlens"][sequence : sequence + 2].tolist()
    slot = int(given["slots"][sequence])
    parts = slice(start, end), slice(slot, slot + 1)
    alone = {
        "x": given["x"][parts[0]],
        "states": given["states"][parts[1]],
        "slots": torch.zeros(1, dtype=torch.int32),
        "cu_seqlens": torch.tensor([0, end - start], dtype=torch.int32),
    }
    for name in ("has_state", "accepted"):
        if given.get(name) is not None:
            alone[name] = given[name][sequence : sequence + 1]
    return FollowUp([given | alone], part=lambda number, result: result[parts[number]])


def _has_few_states(axes: CaseAxes) -> bool:
    """Each further call needs a copy of the states."""
    return is_filled(axes.sizes("N", "L", "C"))


def _may_be_cut(axes: CaseAxes) -> bool:
    return axes["accepted"] == "none" and _has_few_states(axes)


_BATCH = "B", "T", "values.lengths"
CONVOLUTION_LAWS = [
    repeat("x", applies=_has_few_states),
    Law("alone", "its sequence is run without the others", _alone, [*_BATCH, "N"], _has_few_states),
    Law("cut", "each sequence is cut in two and its state is carried over", _cut, _BATCH, _may_be_cut),
    Law("steps", "the last tokens of each sequence are decoded one at a time", _steps, _BATCH, _may_be_cut),
]
