"""Operations that take a part out of a block, or put one into it."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.executor.operations.shapes import rearranged
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.values import Array, Pointer, Shape, Value
from ascend_sim._triton.ir.nodes import Operation
from ascend_sim._triton.ir.types import Type

# MLIR puts this in a list of constants where the number is an operand instead.
_DYNAMIC = -(2**63)


def _inside(starts: Sequence[int], steps: Sequence[int], part: Shape, whole: Shape) -> bool:
    """Says whether a slice of shape `part` lies within a block of shape `whole`."""
    for start, step, count, size in zip(starts, steps, part, whole):
        last = start + step * (count - 1)
        if start < 0 or step <= 0 or last >= size:
            return False
    return True


def _slices(starts: Sequence[int], steps: Sequence[int], part: Shape) -> tuple[slice, ...]:
    return tuple(slice(start, start + step * count, step) for start, step, count in zip(starts, steps, part))


def _starts_and_steps(translator: Translator, operation: Operation, dynamic: Sequence[Value]) -> list[Value]:
    """Returns the start of a slice on each axis, followed by its step on each axis."""
    given = iter(dynamic)

    def resolve(attribute: str) -> list[Value]:
        numbers = operation.attributes[attribute]
        return [next(given) if number == _DYNAMIC else translator.constant(number, Type("i64")) for number in numbers]

    starts = resolve("static_offsets")
    resolve("static_sizes")  # Its operands lie between the other two kinds.
    steps = resolve("static_strides")
    return starts + steps


@translates("tensor.extract_slice")
def _extract_slice(translator: Translator, operation: Operation, value: Value, *dynamic: Value) -> Value | Pointer:
    """Takes a slice of a block. Its lanes outside the block are undefined."""
    part = operation.type.shape
    whole = value.type.shape
    rank = len(value.type.shape)
    if len(part) != rank:
        raise Unsupported("the simulator lacks extract_slice to a lower rank")

    def positions(bounds: Sequence[int]) -> tuple[Array, ...]:
        return np.ix_(*(start + step * np.arange(n) for start, step, n in zip(bounds, bounds[rank:], part)))

    def move(block: Array, *bounds: int) -> Array:
        if _inside(bounds[:rank], bounds[rank:], part, whole):
            return block[_slices(bounds[:rank], bounds[rank:], part)]
        return np.asarray(block[tuple(np.clip(index, 0, size - 1) for index, size in zip(positions(bounds), whole))])

    def outside(block: Array, *bounds: int) -> Any:
        if _inside(bounds[:rank], bounds[rank:], part, whole):
            return None
        return functools.reduce(np.logical_or, ((i < 0) | (i >= size) for i, size in zip(positions(bounds), whole)))

    return rearranged(
        translator, operation.type, move, [value], _starts_and_steps(translator, operation, dynamic), outside
    )


@translates("tensor.insert_slice")
def _insert_slice(
    translator: Translator, operation: Operation, value: Value, into: Value, *dynamic: Value
) -> Value | Pointer:
    """Puts a slice into a copy of a block. One that does not fit stops the launch."""
    part = value.type.shape
    whole = into.type.shape
    rank = len(into.type.shape)
    bounds = _starts_and_steps(translator, operation, dynamic)

    def fits(*bounds: int) -> bool:
        return _inside(bounds[:rank], bounds[rank:], part, whole)

    def move(piece: Array, block: Array, *bounds: int) -> Array:
        block = block.copy()
        if fits(*bounds):
            block[_slices(bounds[:rank], bounds[rank:], part)] = piece
        return block

    names = [bound.name for bound in bounds]
    message = translator.bind(f"insert_slice puts a block of shape {part} outside one of shape {whole}, at offsets ")
    starts = ",".join(names[:rank])
    fail = f"launch.fail('out-of-bounds',{message}+str([{starts}]),{translator.bind(translator.location)})"
    translator.emit(f"if not {translator.bind(fits)}({','.join(names)}):{fail}")
    return rearranged(translator, operation.type, move, [value, into], bounds)


@translates("tensor.extract")
def _extract(translator: Translator, operation: Operation, value: Value | Pointer, *indices: Value) -> Value | Pointer:
    """Takes one lane of a block. It is undefined if the index is outside."""
    shape = value.type.shape

    def outside(block: Array, *index: int) -> Any:
        return None if all(0 <= i < size for i, size in zip(index, shape)) else True

    def move(block: Array, *index: int) -> Any:
        if outside(block, *index):
            index = (0,) * len(shape)
        return block[index]

    return rearranged(translator, operation.type, move, [value], indices, outside)
