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
    coordinates = np.indices(shape, sparse=True)

    def compute(index: Array, *scalars: int) -> list[Array]:
        return [_core.expand(part, shape) for part in addressing(index.astype(np.int64), coordinates, scalars)]

    operands = [translator.whole(indices), *numbers]
    code = f"{translator.bind(compute)}({','.join(operand.name for operand in operands)})"
    both = translator.compute(
        code, operands, indices.type, shape, rule=lambda *known: undefined.any_operand(*known).max()
    )
    offsets, mask = (
        translator.compute(f"{both.name}[{i}]", [both], Type(t, shape), shape) for i, t in enumerate(("i64", "i1"))
    )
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
    axis, shape = operation.attributes["dim"], operation.type.shape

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
    shape = operation.type.shape

    def addressing(index: Array, lanes: Sequence[Array], scalars: Sequence[int]) -> tuple[Any, Any]:
        bound, starts, sizes = scalars[0], scalars[2 : 2 + len(shape)], scalars[2 + len(shape) :]
        coordinates, rows = _shifted(lanes, starts), index[..., None]
        return rows * sizes[-1] + coordinates[-1], _below(coordinates, sizes) & (rows >= 0) & (rows < bound)

    return access(translator, operation, "load", *_lanes(translator, base, indices, numbers, shape, addressing), [None])


@translates("tt.gather_out_to_ub")
def _gather(translator: Translator, operation: Operation, base: Pointer, indices: Value, *numbers: Value) -> Value:
    shape, rank = operation.type.shape, len(operation.type.shape)
    numbers, other = numbers[: 2 + 3 * rank], numbers[2 + 3 * rank :]

    def addressing(index: Array, lanes: Sequence[Array], scalars: Sequence[int]) -> tuple[Any, Any]:
        bound, axis, *rest = scalars
        strides, sizes, coordinates = rest[:rank], rest[rank : 2 * rank], _shifted(lanes, rest[2 * rank :])
        live = _below(coordinates, sizes) & (index >= 0) & (index < bound)
        coordinates[axis] = index
        return sum(map(np.multiply, coordinates, strides)), live

    lanes = _lanes(translator, base, indices, numbers, shape, addressing)
    return access(translator, operation, "load", *lanes, other or [None])


@translates("tt.index_put")
def _index_put(
    translator: Translator, operation: Operation, base: Pointer, indices: Value, value: Value, *numbers: Value
) -> None:
    shape = value.type.shape

    def addressing(index: Array, lanes: Sequence[Array], scalars: Sequence[int]) -> tuple[Any, Any]:
        axis, sizes, coordinates = scalars[0], scalars[1 : 1 + len(shape)], _shifted(lanes, scalars[1 + len(shape) :])
        coordinates[axis] = index.reshape(lanes[axis].shape)
        return _row_major(coordinates, sizes), True

    access(translator, operation, "store", *_lanes(translator, base, indices, numbers, shape, addressing), [value])
