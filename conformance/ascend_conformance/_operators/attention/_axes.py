"""The axes of heads and scoring that all forms of attention have, the options that they give, and a request's cost."""

from collections.abc import Collection

import torch
from torch import Tensor

from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Arguments, Axes
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import PART_OF, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import FLOAT_DTYPE, as_tensor
from ascend_conformance._operators._option_axes import only_with, optional

HEADS: list[Axis] = [
    FLOAT_DTYPE,
    Size("Hkv", "KV heads", typical_max=3, lowest=1),
    Size("Hq", "query heads", typical_max=17, lowest=1, multiple_of="Hkv"),
    Size("D", "the head size of q and k", typical_max=256, lowest=1),
    Size("Dv", "the head size of v", typical_max=256, lowest=1, defaults_to="D"),
]
SCORING: list[Axis] = [
    optional("scale", "the factor of q·k", ("0.37", "1", "0.02"), odds=1),
    optional("window", "whether keys are limited to a band", "given"),
    Size("left", "the keys that a window keeps before the diagonal", typical_max=129, **only_with("window")),
    Size("right", "the keys that it keeps after it", typical_max=33, **only_with("window")),
    optional("softcap", "the limit of a score's size", ("30", "3", "0.5"), odds=4),
]
CAUSAL: list[Axis] = [
    Choice("causal", "whether keys past the diagonal are hidden", ["False", "True"], option="causal"),
    Choice("align", "the corner at which the diagonal ends", ["bottom_right", "top_left"], option="align"),
]
SINKS: list[Axis] = [
    optional("sinks", "a further logit for each head", ("normal", "extreme"), odds=3),
    strides_axis("sinks", **only_with("sinks")),
]


def value_strides(name: str, keys: str, may_repeat: bool = True) -> Choice:
    """Makes the strides axis of the values. They may also be the first columns of the tensor `keys`, as in MLA."""

    def is_valid(strides: str, axes: CaseAxes) -> bool:
        if not strides.startswith(PART_OF):
            return True
        return axes.size("Dv") <= axes.size("D") and axes.get("layout") not in ("BSH", "SBH")

    return strides_axis(name, PART_OF + keys, may_repeat=may_repeat, is_valid=is_valid)


def with_head_axes(axes: CaseAxes) -> CaseAxes:
    """Describes an operator whose `H` heads share one key in the sizes of `HEADS`. Other axes stay as they are."""
    if "Hkv" in axes:
        return axes
    heads = {"Hkv": 1, "Hq": axes.size("H")}
    if "C" in axes:
        return CaseAxes({**axes, **heads, "D": axes.size("C") + axes.size("R"), "Dv": axes.size("C")})
    # The indexer has no values.
    return CaseAxes({**axes, **heads, "Dv": 0})


def uses_diagonal(axes: Axes) -> bool:
    """Says whether a query's position decides which keys it sees."""
    return axes["causal"] == "True" or axes["window"] != "none"


def needs_equal_lengths(axes: Axes, unsupported: Collection[str]) -> bool:
    """Says whether queries and keys must be equally many: without `align`, the diagonal's place is otherwise open."""
    return "align" in unsupported and uses_diagonal(axes)


def notes_on_align(unsupported: Collection[str]) -> list[str]:
    """Tells the user which cases an implementation without `align` does not get."""
    if "align" not in unsupported or {"causal", "window"} <= set(unsupported):
        return []
    return ["without `align`, causal and window are drawn only where queries and keys are equally many"]


def sink_logits(axes: CaseAxes, random: Random) -> Tensor:
    """Builds the sinks, for a case that has them."""
    shape = axes.sizes("Hq")
    logits = 1 + 2 * (random / "sinks").normal(shape)
    if axes["sinks"] == "extreme":
        logits += (random / "extremes").among([-120, 120, -20, 12], shape)
    return as_tensor(logits, torch.float32)


def scoring_options(axes: CaseAxes, random: Random) -> Arguments:
    """Builds the arguments for `SCORING`, and for `CAUSAL` and `SINKS` if the operator has those."""
    options: Arguments = {"scale": None, "softcap": None, "window": None}
    for name in ("scale", "softcap"):
        if axes[name] != "none":
            options[name] = float(axes.choice(name))
    if axes["window"] != "none":
        options["window"] = (axes.size("left"), axes.size("right"))
    if "causal" in axes:
        options["causal"] = axes["causal"] == "True"
        options["align"] = axes.choice("align")
    if axes.get("sinks", "none") != "none":
        options["sinks"] = sink_logits(axes, random)
    return options


def request_cost(axes: CaseAxes, queries: int, keys: int) -> int:
    """Estimates the cost of one request. Kernels work in tiles, so a few rows or keys cost as much as several."""
    width = axes.size("D") + axes.size("Dv")
    score_cost = (queries + 1) * (keys + 15) * (128 + width) // 256
    head_cost = 16 + score_cost + queries * width // 8
    return axes.size("Hq") * head_cost + axes.size("Hkv") * keys * width // 4
