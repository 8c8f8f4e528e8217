"""The syntax of `--only`: clauses such as `dtype=fp16,bf16`, `N=16..256:16` or `Skv>=Sq`."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ascend_conformance._errors import UsageError, unknown
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.dtypes import name_of_dtype, without_synonym
from ascend_conformance._model.layouts import FAR, LAST_CONTIGUOUS, PART_OF
from ascend_conformance._model.size_ranges import parse_ranges

_CLAUSE = re.compile(r"([^=!<>]+)(==|=|!=|<=|>=|<|>)(.+)")
# Spaces set clauses apart, except around these signs. Each pattern's group is what remains.
_SIGNS_WITH_SPACES = (
    re.compile(r"\s*([=,:!<>*/%+]|-(?=\s|[\w(][\w()*/%+-]*(?:[\s;]|$)))\s*"),
    re.compile(r"(\()\s+"),
    re.compile(r"\s+(\))"),
    # In "N=16.. 2*M<=N", the number begins another clause and does not end the range.
    re.compile(r"\s*(\.\.)\s*(?=\d+(?:[\s;,:]|$))"),
)

# A clause that names 0 as the lower limit of a size, as `T=0..64`, `T>=0` and `0<=T` do. The group is the size.
_FROM_ZERO = (
    re.compile(r"(\w+)==?(?:[\d.,:]*,)?0(?:[.,][\d.,:]*)?"),
    re.compile(r"(\w+)(?:>=0|>-1)"),
    re.compile(r"(?:0<=|-1<)(\w+)"),
)


class Clause(NamedTuple):
    """One clause, and its three parts."""

    text: str
    left: str
    comparison: str
    right: str


def split_clauses(texts: Iterable[str]) -> list[str]:
    """Splits texts into clauses with no spaces in them. Spaces or semicolons set the clauses of one text apart."""
    clauses: list[str] = []
    for text in texts:
        for sign in _SIGNS_WITH_SPACES:
            text = sign.sub(r"\1", text)
        clauses += filter(None, re.split(r"[\s;]+", text))
    return clauses


def leaves_out_far(clauses: Iterable[str]) -> bool:
    """Says whether `strides!=far` is among the clauses. It rules out offsets past 2**31, in dense tensors too."""
    return any(re.fullmatch(r"strides!=(.*,)?far(,.*)?", clause, re.IGNORECASE) for clause in clauses)


def parse_clause(text: str) -> Clause:
    match = _CLAUSE.fullmatch(text)
    if match is None:
        raise UsageError(f"{text!r} is not of the form AXIS=VALUES, as in dtype=float16,bfloat16 or N=16..256:16")
    left, comparison, right = match.groups()
    return Clause(text, left, comparison.replace("==", "="), right)


def _names_of(axis: Axis) -> tuple[str, str]:
    """Gives an axis's name, and that of its group: `strides` stands for the strides of every tensor."""
    return axis.name, axis.name.partition(".")[0]


def axes_named(name: str, axes: Sequence[Axis]) -> list[Axis]:
    """Lists the axes that a name stands for. Upper and lower case matter only if an axis matches exactly."""
    exact = [axis for axis in axes if name in _names_of(axis)]
    return exact or [axis for axis in axes if name.lower() in map(str.lower, _names_of(axis))]


def sizes_from_zero(clauses: Iterable[str], axes: Sequence[Axis]) -> list[Size]:
    """Lists the sizes for which a clause names 0 as a value or as the lower limit."""
    named: list[Axis] = []
    for clause in clauses:
        for pattern in _FROM_ZERO:
            if match := pattern.fullmatch(clause):
                named += axes_named(match[1], axes)
    return [axis for axis in named if isinstance(axis, Size)]


def sizes_with_ranges(clauses: Iterable[str], axes: Sequence[Axis]) -> list[Size]:
    """Lists the sizes whose values a clause lists in full, as `T=..64` and `D=64,128` do."""
    named: list[Axis] = []
    for clause in map(parse_clause, clauses):
        if clause.comparison == "=" and parse_ranges(clause.right) is not None:
            named += axes_named(clause.left, axes)
    return [axis for axis in named if isinstance(axis, Size)]


def is_about(clause: str, axes: Sequence[Axis]) -> bool:
    """Says whether the left side of a clause names one of these axes."""
    left = re.split(r"[=!<>]", clause)[0]
    return any(axes_named(name, axes) for name in re.findall(r"[^\W\d][\w.]*", left))


def parse_values(clause: Clause, axes: Sequence[Choice]) -> set[str]:
    """Reads the values that a clause lists for these choices. The name of a group stands for its members."""
    known = dict.fromkeys(value for axis in axes for value in axis.values)
    groups: dict[str, Sequence[str]] = {}
    if axes[0].name.startswith("strides."):
        groups["last_contiguous"] = [*LAST_CONTIGUOUS, *(value for value in known if value.startswith(PART_OF))]
        # After `=`, `far` is the one layout of that name.
        if clause.comparison == "!=":
            groups["far"] = FAR
    values: set[str] = set()
    for item in filter(None, clause.right.split(",")):
        spelling = name_of_dtype(item.lower())
        matches = [value for value in known if value.lower() in (spelling, without_synonym(spelling))]
        if spelling in groups:
            values.update(groups[spelling])
        elif matches:
            values.add(matches[0])
        else:
            raise unknown(f"value of {clause.left}", item, dict.fromkeys([*known, *groups]))
    return values
