"""The axes of heads and scoring, the options that they give, and what a case costs."""

from collections.abc import Collection
from typing import Any

import torch

from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Arguments, Axes
from ascend_conformance._model.layouts import PART_OF, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import FLOAT_DTYPE, as_tensor

HEADS: list[Axis] = [
    FLOAT_DTYPE,
    Size("Hkv", "KV heads", typical_max=3, lowest=1),
    Size("Hq", "query heads", typical_max=17, lowest=1, multiple_of="Hkv"),
    Size("D", "the head size of q and k", typical_max=256, lowest=1),
    Size("Dv", "the head size of v", typical_max=256, lowest=1, defaults_to="D"),
]
LLAMA_3_8B: dict[str, Any] = {"Hq": 32, "Hkv": 8, "D": 128, "dtype": "bfloat16"}
QWEN_2_5_7B: dict[str, Any] = {"Hq": 28, "Hkv": 4, "D": 128, "dtype": "bfloat16"}
DEEPSEEK_V3: dict[str, Any] = {"Hq": 128, "Hkv": 128, "D": 192, "Dv": 128, "dtype": "bfloat16"}


def optional(name: str, meaning: str, *value_groups: str | tuple[str, ...], odds: int = 2) -> Choice:
    """An option that is left out `odds` times as often as it is given."""
    given = sum(1 if isinstance(family, str) else len(family) for family in value_groups)
    return Choice(name, meaning, ["none", *value_groups], {"none": 4 * given * odds}, option=name)


def given(option: str) -> dict[str, Any]:
    """The conditions of an axis that belongs to an option."""
    return {"when": lambda axes: axes[option] != "none", "option": option}


SCORING: list[Axis] = [
    optional("scale", "the factor of q·k", ("0.37", "1", "0.02"), odds=1),
    optional("window", "whether keys are limited to a band", "given"),
    Size("left", "the keys that a window keeps before the diagonal", typical_max=129, **given("window")),
    Size("right", "the keys that it keeps after it", typical_max=33, **given("window")),
    optional("softcap", "the limit of a score's size", ("30", "3", "0.5"), odds=4),
]
CAUSAL: list[Axis] = [
    Choice("causal", "whether keys past the diagonal are hidden", ["False", "True"], option="causal"),
    Choice("align", "the corner at which the diagonal ends", ["bottom_right", "top_left"], option="align"),
]
SINKS: list[Axis] = [
    optional("sinks", "a further logit for each head", ("normal", "extreme"), odds=3),
    strides_axis("sinks", **given("sinks")),
]


def value_strides(name: str, keys: str, may_repeat: bool = True) -> Choice:
    def is_valid(value: str, axes: Any) -> bool:
        return not value.startswith(PART_OF) or (axes["Dv"] <= axes["D"] and "H" not in axes.get("layout", ""))

    return strides_axis(name, PART_OF + keys, may_repeat=may_repeat, is_valid=is_valid)


def needs_equal_lengths(axes: Axes, absent: Collection[str]) -> bool:
    """Without `align`, nothing says where an implementation puts the diagonal."""
    return "align" in absent and (axes["causal"] == "True" or axes["window"] != "none")


def remark_on_align(absent: Collection[str]) -> list[str]:
    if "align" not in absent or {"causal", "window"} <= set(absent):
        return []
    return ["without `align`, causal and window are drawn only where queries and keys are equally many"]


def scoring_options(axes: Any, random: Random) -> Arguments:
    options: Arguments = {name: None if axes[name] == "none" else float(axes[name]) for name in ("scale", "softcap")}
    options["window"] = None if axes["window"] == "none" else (axes["left"], axes["right"])
    if "causal" in axes:
        options |= {"causal": axes["causal"] == "True", "align": axes["align"]}
    if axes.get("sinks", "none") != "none":
        logits = 1 + 2 * (random / "sinks").normal([axes["Hq"]])
        extremes = (random / "extremes").among([-120, 120, -20, 12], [axes["Hq"]])
        options["sinks"] = as_tensor(logits + extremes * (axes["sinks"] == "extreme"), torch.float32)
    return options


def request_cost(axes: Any, queries: int, keys: int) -> int:
    """Kernels work in tiles, so a few rows or keys cost as much as several."""
    width = axes["D"] + axes["Dv"]
    for_each_head = 16 + (queries + 1) * (keys + 15) * (128 + width) // 256 + queries * width // 8
    return int(axes["Hq"] * for_each_head + axes["Hkv"] * keys * width // 4)
