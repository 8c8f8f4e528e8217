"""Unpacks a tiling key into the arguments of a kernel's template. host/include/cann/template_keys.h packs it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ascend_sim._ascendc.operators.data_types import data_type
from ascend_sim._ascendc.operators.survey import MacroUse, Survey, number, uses_in

# The value of ASCENDC_TPL_UI_LIST. The other two kinds of listing start with ranges.
_LIST = 1
_TASK_TYPES = {0: "AIV_ONLY", 1: "AIC_ONLY", 4: "MIX_AIV_1_0", 5: "MIX_AIC_1_0", 6: "MIX_AIC_1_1", 7: "MIX_AIC_1_2"}


@dataclass
class Instance:
    """The instance of a template that a key stands for, and what its selection says of it."""

    # For each parameter, its value as C++.
    arguments: dict[str, str] = field(default_factory=dict)
    is_selected: bool = False
    task_type: str | None = None
    tiling_struct: str | None = None


def _kind(use: MacroUse) -> str:
    return use.name.removeprefix("ASCENDC_TPL_").rpartition("_")[0]


def _integers(listing: Sequence[str]) -> list[int]:
    how, *numbers = map(number, listing)
    if how == _LIST:
        return numbers
    edges = numbers[1 : 1 + 2 * numbers[0]]
    in_ranges = [value for first, last in zip(edges[::2], edges[1::2]) for value in range(first, last + 1)]
    return in_ranges + numbers[1 + len(edges) :]


def _unpacked(declarations: Sequence[MacroUse], key: int) -> dict[str, int] | None:
    values = {}
    for declaration in declarations:
        name, *rest = declaration.arguments
        kind = _kind(declaration)
        bits = number(rest[0]) if kind == "UINT" else {"BOOL": 1}.get(kind, 8)
        key, values[name] = divmod(key, 1 << bits)
        if kind == "UINT":
            listed = _integers(rest[1:])
            if values[name] >= len(listed):
                return None
            values[name] = listed[values[name]]
    return None if key else values


def _allows(selection: MacroUse, values: dict[str, int]) -> bool:
    name, *listing = selection.arguments
    if name not in values:
        return True
    return values[name] in (_integers(listing) if _kind(selection) == "UINT" else map(number, listing))


def is_template(survey: Survey) -> bool:
    return bool(survey.arguments_of("ASCENDC_TPL_ARGS_DECL"))


def instance_of(survey: Survey, key: int) -> Instance | None:
    """Returns what a key stands for, or None if it does not fit the declaration."""
    declarations = list(uses_in(",".join(survey.arguments_of("ASCENDC_TPL_ARGS_DECL")[0])))
    values = _unpacked(declarations, key)
    if values is None:
        return None
    instance = Instance()
    for declaration, (name, value) in zip(declarations, values.items()):
        instance.arguments[name] = data_type(value).in_kernels if _kind(declaration) == "DATATYPE" else str(value)
        if _kind(declaration) == "KERNEL_TYPE":
            instance.task_type = _TASK_TYPES.get(value)
    groups = [group for arguments in survey.arguments_of("ASCENDC_TPL_SEL") for group in uses_in(",".join(arguments))]
    for group in groups:
        selections = list(uses_in(",".join(group.arguments)))
        if all(_allows(selection, values) for selection in selections):
            instance.is_selected = True
            settings = {_kind(selection): selection.arguments[0] for selection in selections}
            instance.tiling_struct = settings.get("TILING_STRUCT")
            if "KERNEL_TYPE" in settings:
                instance.task_type = _TASK_TYPES.get(number(settings["KERNEL_TYPE"]))
            break
    return instance
