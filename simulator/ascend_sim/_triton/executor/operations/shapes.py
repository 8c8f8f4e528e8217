"""Operations that make blocks or move lanes without changing them."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ascend_sim import _core
from ascend_sim._triton.executor import pointers, undefined
from ascend_sim._triton.executor.overflow import ExactForm
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.values import Array, Pointer, Shape, Value
from ascend_sim._triton.executor.writer import Hazard
from ascend_sim._triton.ir.nodes import Operation
from ascend_sim._triton.ir.types import Type


def rearranged(
    translator: Translator,
    type: Type,
    move: Callable[..., Any],
    blocks: Sequence[Value | Pointer],
    indices: Sequence[Value] = (),
    outside: Callable[..., Any] | None = None,
) -> Value | Pointer:
    """Applies `move` to whole blocks and indices. `outside` takes the same, and gives the lanes with no source."""
    if type.pointee is not None:
        numbers = [pointers.addresses(translator, block) for block in blocks if isinstance(block, Pointer)]
        moved = rearranged(translator, type.of("i64"), move, numbers, indices, outside)
        assert isinstance(moved, Value)
        return pointers.from_addresses(translator, moved, type)
    operands = [translator.whole(value) for value in (*blocks, *indices) if isinstance(value, Value)]
    shapes = [block.type.shape for block in blocks]

    def move_lazy(*arrays: Any) -> Any:
        return move(*map(_core.expand, arrays, shapes), *arrays[len(shapes) :])

    def rule(labels: Sequence[Array], values: Sequence[Any]) -> Any:
        moved = move_lazy(*labels[: len(shapes)], *values[len(shapes) :])
        return functools.reduce(undefined.steered_by, labels[len(shapes) :], moved)

    arguments = [*map(translator.array, operands[: len(shapes)]), *(index.name for index in operands[len(shapes) :])]
    code = f"{translator.bind(move)}({','.join(arguments)})"
    if not type.shape and type.is_integer:
        code += ".item()"
    origin = undefined.Origin(
        "undefined-value", undefined.Rank.UNDEFINED, "an index outside its block", translator.location
    )
    hazards = [Hazard(outside, origin)] if outside else []
    return translator.compute(
        code, operands, type, type.shape or None, rule=rule, exact=ExactForm(move_lazy), hazards=hazards, moves=True
    )


def _each_array(value: Value | Pointer, type: Type, change: Callable[[Value, Type], Value]) -> Value | Pointer:
    """Changes the axes of a lazy value, or of each of a pointer's offset arrays."""
    if isinstance(value, Value):
        return value.typed(type) if value.extent is None else change(value, type)
    offsets = tuple((change(offset, offset.type.with_shape(type.shape)), scale) for offset, scale in value.offsets)
    return Pointer(type, value.base, offsets)


def _viewed(translator: Translator, value: Value, type: Type, suffix: str, view: Callable[[Array], Array]) -> Value:
    """Takes a numpy view of a lazy value. `suffix` is the code that does what `view` does."""
    shape: Shape = value.type.shape

    def move(array: Any) -> Array:
        return view(_core.expand(array, shape))

    extent = view(np.broadcast_to(0, value.extent or ())).shape
    return translator.compute(
        # Equal code shares one variable, but the labels of a view depend on the shape too.
        f"{value.name}{suffix}#{shape}",
        [value],
        type,
        extent,
        rule=lambda labels, _: move(labels[0]),
        exact=ExactForm(move),
        moves=True,
    )


@translates("tt.make_range")
def _range(translator: Translator, operation: Operation) -> Value:
    lanes = np.arange(operation.attributes["start"], operation.attributes["end"], dtype=np.int32)
    return Value(translator.bind(lanes), operation.type, lanes.shape, translator.launch_scope)


@translates("tt.splat", "tt.broadcast")
def _broadcast(translator: Translator, operation: Operation, value: Value | Pointer) -> Value | Pointer:
    return _each_array(value, operation.type, Value.typed)


@translates("tt.expand_dims")
def _expand_dims(translator: Translator, operation: Operation, value: Value | Pointer) -> Value | Pointer:
    index = (*[slice(None)] * operation.attributes["axis"], None)
    suffix = f"[{':,' * operation.attributes['axis']}None]"
    return _each_array(value, operation.type, lambda v, type: _viewed(translator, v, type, suffix, lambda x: x[index]))


@translates("tt.trans")
def _transpose(translator: Translator, operation: Operation, value: Value | Pointer) -> Value | Pointer:
    """Permutes the axes, without copying."""
    order = tuple(map(int, operation.attributes["order"]))
    suffix = f".transpose({order})"
    return _each_array(
        value, operation.type, lambda v, type: _viewed(translator, v, type, suffix, lambda x: x.transpose(order))
    )


@translates("tt.reshape", "tt.unsplat")
def _reshape(translator: Translator, operation: Operation, value: Value | Pointer) -> Value | Pointer:
    shape = operation.type.shape
    if isinstance(value, Value) and value.extent is None:
        return replace(value, type=operation.type)
    return rearranged(translator, operation.type, lambda x: x.reshape(shape), [value])


@translates("tensor.from_elements")
def _from_elements(translator: Translator, operation: Operation, *values: Value) -> Value | Pointer:
    return rearranged(translator, operation.type, lambda *parts: np.reshape(parts, operation.type.shape), values)


@translates("tt.cat")
def _concatenate(translator: Translator, operation: Operation, *values: Value | Pointer) -> Value | Pointer:
    return rearranged(translator, operation.type, lambda *parts: np.concatenate(parts), values)


@translates("tt.join")
def _join(translator: Translator, operation: Operation, *values: Value | Pointer) -> Value | Pointer:
    return rearranged(translator, operation.type, lambda *parts: np.stack(parts, -1), values)


@translates("tt.split")
def _split(translator: Translator, operation: Operation, value: Value | Pointer) -> list[Value | Pointer]:
    return [
        rearranged(translator, operation.type, functools.partial(np.take, indices=i, axis=-1), [value]) for i in (0, 1)
    ]


@translates("tt.flip")
def _flip(translator: Translator, operation: Operation, value: Value | Pointer) -> Value | Pointer:
    return rearranged(translator, operation.type, functools.partial(np.flip, axis=operation.attributes["dim"]), [value])


@translates("tt.gather")
def _gather(translator: Translator, operation: Operation, value: Value, indices: Value) -> Value | Pointer:
    """Picks lanes along an axis. A lane whose index is outside the block is undefined."""
    axis = operation.attributes["axis"]
    size = value.type.shape[axis]
    return rearranged(
        translator,
        operation.type,
        lambda block, index: np.take_along_axis(block, np.clip(index.astype(np.int64), 0, size - 1), axis),
        [value],
        [indices],
        outside=lambda block, index: (index < 0) | (index.astype(np.int64) >= size),
    )
