"""Ascend's loads and stores that take a block of indices. Each becomes an ordinary checked access."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascend_sim import _core
from ascend_sim._triton.executor import undefined
from ascend_sim._triton.executor.operations.memory import access
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.values import Array, Pointer, Shape, Value
from ascend_sim._triton.ir.nodes import Operation
from ascend_sim._triton.ir.types import Type

# Takes the indices as int64, each lane's coordinates and the scalar operands; gives element offsets and a mask.
Addressing = Callable[[Array, Sequence[Array], Sequence[int]], tuple[Any, Any]]


def _lanes(
    translator: Translator,
    base: Pointer,
    indices: Value,
    numbers: Sequence[Value],
    shape: Shape,
    addressing: Addressing,
) -> tuple[Pointer, Value]:
    """Turns a base and a block of indices into a block of pointers and a mask."""
    coordinates = np.indices(shape, sparse=True)

    def compute(index: Array, *scalars: int) -> list[Array]:
        return [_core.expand(part, shape) for part in addressing(index.astype(np.int64), coordinates, scalars)]

    operands = [translator.whole(indices), *numbers]
    code = f"{translator.bind(compute)}({','.join(operand.name for operand in operands)})"
    both = translator.compute(
        code, operands, indices.type, shape, rule=lambda *known: undefined.any_operand(*known).max()
    )
    offsets = translator.compute(f"{both.name}[0]", [both], Type("i64", shape), shape)
    mask = translator.compute(f"{both.name}[1]", [both], Type("i1", shape), shape)
    assert base.type.pointee is not None
    return Pointer(base.type.with_shape(shape), base.base, ((offsets, base.type.pointee.item_size),)), mask


def _row_major(coordinates: Sequence[Any], sizes: Sequence[int]) -> Any:
    return sum(coordinate * math.prod(sizes[axis + 1 :]) for axis, coordinate in enumerate(coordinates))


def _below(coordinates: Sequence[Any], sizes: Sequence[int]) -> Any:
    return functools.reduce(np.logical_and, map(np.less, coordinates, sizes))


def _shifted(coordinates: Sequence[Array], starts: Sequence[int]) -> list[Array]:
    return list(map(np.add, coordinates, starts))


@translates("tt.index_select_simd")
def _index_select(
    translator: Translator, operation: Operation, base: Pointer, indices: Value, *numbers: Value
) -> Value:
    """Loads a block, whose coordinate on one axis comes from the indices."""
    axis = operation.attributes["dim"]
    shape = operation.type.shape

    def addressing(index: Array, lanes: Sequence[Array], scalars: Sequence[int]) -> tuple[Any, Any]:
        coordinates = _shifted(lanes, scalars[len(shape) :])
        # A read is cut short at the source's edge, but nothing checks the indices.
        coordinates[axis] = np.array(-1)
        live = _below(coordinates, scalars[: len(shape)])
        coordinates[axis] = index.reshape(lanes[axis].shape)
        return _row_major(coordinates, scalars[: len(shape)]), live

    return access(translator, operation, "load", *_lanes(translator, base, indices, numbers, shape, addressing), [None])


@translates("tt.embedding_gather")
def _embedding(translator: Translator, operation: Operation, base: Pointer, indices: Value, *numbers: Value) -> Value:
    """Loads one row of a table for each index. An index outside the bound is masked off."""
    shape = operation.type.shape

    def addressing(index: Array, lanes: Sequence[Array], scalars: Sequence[int]) -> tuple[Any, Any]:
        bound, _, *rest = scalars
        starts = rest[: len(shape)]
        sizes = rest[len(shape) :]
        coordinates = _shifted(lanes, starts)
        rows = index[..., None]
        return rows * sizes[-1] + coordinates[-1], _below(coordinates, sizes) & (rows >= 0) & (rows < bound)

    return access(translator, operation, "load", *_lanes(translator, base, indices, numbers, shape, addressing), [None])


@translates("tt.gather_out_to_ub")
def _gather(translator: Translator, operation: Operation, base: Pointer, indices: Value, *numbers: Value) -> Value:
    """Loads one element for each index. An index outside the bound is masked off."""
    shape = operation.type.shape
    rank = len(operation.type.shape)
    # The bound and the axis, and then a stride, a size and a start for each axis. A fill value may follow.
    count = 2 + 3 * rank
    other = numbers[count:]
    numbers = numbers[:count]

    def addressing(index: Array, lanes: Sequence[Array], scalars: Sequence[int]) -> tuple[Any, Any]:
        bound, axis, *rest = scalars
        strides = rest[:rank]
        sizes = rest[rank : 2 * rank]
        coordinates = _shifted(lanes, rest[2 * rank :])
        live = _below(coordinates, sizes) & (index >= 0) & (index < bound)
        coordinates[axis] = index
        return sum(map(np.multiply, coordinates, strides)), live

    lanes = _lanes(translator, base, indices, numbers, shape, addressing)
    return access(translator, operation, "load", *lanes, other or [None])


@translates("tt.index_put")
def _index_put(
    translator: Translator, operation: Operation, base: Pointer, indices: Value, value: Value, *numbers: Value
) -> None:
    """Stores a block, whose coordinate on one axis comes from the indices."""
    shape = value.type.shape

    def addressing(index: Array, lanes: Sequence[Array], scalars: Sequence[int]) -> tuple[Any, Any]:
        axis, *rest = scalars
        sizes = rest[: len(shape)]
        coordinates = _shifted(lanes, rest[len(shape) :])
        coordinates[axis] = index.reshape(lanes[axis].shape)
        return _row_major(coordinates, sizes), True

    access(translator, operation, "store", *_lanes(translator, base, indices, numbers, shape, addressing), [value])
