"""The declaration of a tensor argument."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import AxisValue
from ascend_conformance._model.dtypes import DTYPES, FLOAT_DTYPES, INTEGER_DTYPES, name_of_dtype
from ascend_conformance._model.expressions import size_names

# The sizes of one item of a huge case.
_INNERMOST_SIZE = 256
_OUTER_SIZE = 8


@dataclass(frozen=True)
class Input:
    """A tensor argument.

    `shape` names its sizes, as in "T H D//2". Without a `dtype` it has the case's floating-point one. Its values lie
    in [low, high), either of which may be an expression of sizes; give both or neither.

    - `mutated`: it is changed in place. The elements that the reference leaves alone must keep their bits.
    - `unique`: its integers are distinct, in the whole tensor or, with "row", along its last axis.
    - `padding`: a value, such as -1, that stands in some of its entries.
    - `cumulative`: it rises from 0 to this size, as cumulative sequence lengths do.
    - `lengths` and `page_size`: it is a block table. Each row has distinct pages for as many tokens as the input
      named by `lengths` gives, and then `padding`.
    """

    shape: str
    dtype: str | None = None
    low: float | str | None = None
    high: float | str | None = None
    _: KW_ONLY
    mutated: bool = False
    unique: bool | Literal["row"] = False
    padding: int | None = None
    cumulative: str | None = None
    lengths: str | None = None
    page_size: int | str | None = None


def sizes_of(given: Input) -> list[str]:
    """Gives the expression for each axis of an input."""
    return given.shape.replace(",", " ").split()


def is_floating(given: Input) -> bool:
    return given.dtype is None or given.dtype in FLOAT_DTYPES


def expressions_of(given: Input) -> list[str]:
    """Gives the expressions of sizes that limit an input's values."""
    return [each for each in (given.low, given.high, given.cumulative, given.page_size) if isinstance(each, str)]


def dtype_name(dtype: object, allowed: tuple[str, ...]) -> str:
    name = name_of_dtype(dtype)
    if name not in allowed:
        raise ValueError(f"dtype {dtype} is not one of {', '.join(allowed)}")
    return name


def _mistake_in(given: Input) -> str | None:
    is_table = given.lengths is not None
    is_structured = given.unique or is_table or given.padding is not None or given.cumulative is not None
    if not sizes_of(given):
        return "needs at least one axis; a number belongs among the options"
    if (given.low is None) != (given.high is None):
        return "needs both low and high, or neither"
    if is_structured and given.dtype not in INTEGER_DTYPES:
        return "needs an integer dtype for `unique`, `padding`, `cumulative` or `lengths`"
    if given.unique not in (True, False, "row"):
        return f'has unique={given.unique!r}; give True, False or "row"'
    if given.cumulative is not None:
        has_more = given.low is not None or given.unique or is_table or given.padding is not None
        return (
            "is cumulative, so it takes one axis and no other limits" if has_more or len(sizes_of(given)) > 1 else None
        )
    if is_structured and given.low is None:
        return "needs low and high, the range of its values"
    if is_table != (given.page_size is not None) or (is_table and len(sizes_of(given)) != 2):
        return "needs `lengths`, `page_size` and two axes to be a block table"
    return None


def checked_input(name: str, given: Input | str) -> Input:
    """Turns a shape into an `Input`, and refuses one that makes no sense."""
    if not isinstance(given, (Input, str)):
        raise TypeError(f'the input {name} must be a shape, such as "M N", or an Input, not {given!r}')
    if isinstance(given, str):
        given = Input(given)
    if given.dtype is not None:
        given = replace(given, dtype=dtype_name(given.dtype, tuple(DTYPES)))
    if mistake := _mistake_in(given):
        raise ValueError(f"the input {name} {mistake}")
    for expression in (*sizes_of(given), *expressions_of(given)):
        size_names(expression)
    return given


def implied_constraint(given: Input) -> str | None:
    """Gives the condition under which the range has enough values for distinct entries. Padding needs none."""
    needs_all = given.lengths is not None or (given.unique and given.padding is None)
    if not needs_all:
        return None
    sizes = sizes_of(given)[-1:] if given.unique == "row" else sizes_of(given)
    count = "*".join(f"({size})" for size in sizes)
    constraint = f"{count}<=({given.high})-({given.low})"
    return constraint if any(character.isalpha() for character in constraint) else None


def implied_batch(inputs: dict[str, Input]) -> Batch | None:
    """Takes the first axis of the first input for the batch, if repeating its items surely gives valid inputs."""
    first = next(iter(inputs.values()), None)
    if first is None or not is_floating(first):
        return None
    count, *others = sizes_of(first)
    if not count.isidentifier() or not others:
        return None
    tensors = {}
    item: dict[str, AxisValue] = {}
    for name, given in inputs.items():
        sizes = sizes_of(given)
        mentions = [text for text in (*sizes, *expressions_of(given)) if count in size_names(text)]
        is_structured = given.unique or given.cumulative or given.lengths
        if mentions and (mentions != [count] or count not in sizes or is_structured):
            return None
        if mentions:
            tensors[name] = sizes.index(count)
        item |= {size: _OUTER_SIZE for text in sizes for size in size_names(text)}
    item |= dict.fromkeys(size_names(others[-1]), _INNERMOST_SIZE)
    elements = "*".join(f"({size})" for size in sizes_of(first))
    return Batch(count=count, elements=elements, tensors=tensors, item=item)
