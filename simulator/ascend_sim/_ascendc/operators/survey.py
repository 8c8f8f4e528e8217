"""Reads from a preprocessed kernel which tiling keys it has, and which structs, as CANN's build does."""

import re
from collections.abc import Iterator

from msgspec import Struct

from ascend_sim._ascendc.compiling.scanning import closing, only_code
from ascend_sim._session.findings import Unsupported

_KEY = re.compile(r"\bTILING_KEY_VAR\s*==\s*\(([^;{]*?)\)")
_NUMBER = re.compile(r"[\s(]*(0[xX][0-9a-fA-F]+|\d+|true|false)[uUlL]*[\s)]*")


class MacroUse(Struct, frozen=True):
    """A use of a macro that the survey leaves in the text."""

    name: str
    arguments: list[str]


class Survey(Struct, frozen=True):
    """What the macros in a kernel say. See include/ascendc/operator_kernel.h."""

    keys: list[str]
    uses: list[MacroUse]

    def arguments_of(self, macro: str) -> list[list[str]]:
        return [use.arguments for use in self.uses if use.name == macro]


def number(text: str) -> int:
    """Reads a number in a macro's argument."""
    found = _NUMBER.fullmatch(text)
    if found is None:
        raise Unsupported(
            f"the tiling keys depend on `{text.strip()}`, which is not a number after preprocessing. "
            "CANN's build needs numbers too, so write it as one or as a macro"
        )
    return int({"true": "1", "false": "0"}.get(found[1], found[1]), 16 if "x" in found[1].lower() else 10)


def _arguments(code: str) -> list[str]:
    """Splits a list of arguments at the commas that are in no brackets."""
    arguments = [""]
    depth = 0
    for character in code:
        depth += (character in "(<") - (character in ")>")
        if character == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += character
    return [" ".join(argument.split()) for argument in arguments if argument.strip()]


def uses_in(code: str, names: str = r"ASCENDC_TPL_\w+") -> Iterator[MacroUse]:
    """Gives the outermost uses of the macros whose names match a pattern."""
    pattern = re.compile(rf"\b({names})\s*\(")
    position = 0
    while use := pattern.search(code, position):
        position = closing(code, use.end() - 1)
        yield MacroUse(use[1], _arguments(code[use.end() : position]))


def read_survey(text: str) -> Survey:
    code = only_code(text)
    uses = uses_in(code, r"ASCENDC_TPL_\w+|KERNEL_TASK_TYPE\w*|REGISTER_TILING_\w+")
    return Survey(_KEY.findall(code), list(uses))
