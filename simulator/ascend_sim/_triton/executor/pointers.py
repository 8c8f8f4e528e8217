"""Pointer arithmetic, and the flat lists of variables in which values cross branches and loops."""

import operator
from collections.abc import Iterable, Sequence

import numpy as np

from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.executor.overflow import ExactForm
from ascend_sim._triton.executor.values import ADDRESS, AnyValue, BlockPointer, Pointer, Value
from ascend_sim._triton.executor.writer import Writer
from ascend_sim._triton.ir.types import Type


def advance(writer: Writer, base: Value, offset: Value, scale: int) -> Value:
    """Adds a scalar. Python's integers never overflow; the memory core takes the low 64 bits."""
    if offset.constant == 0:
        return base
    exact = ExactForm(lambda start, count: start + count * scale)
    return writer.compute(f"{base.name}+{offset.name}*{scale}", [base, offset], ADDRESS, None, exact=exact)


def _add(writer: Writer, left: Value, right: Value, type: Type) -> Value:
    extent = np.broadcast_shapes(left.extent or (), right.extent or ())
    code = f"{writer.array(left)}+{writer.array(right)}"
    return writer.compute(code, [left, right], type, extent, exact=ExactForm(operator.add))


def byte_offsets(writer: Writer, pointer: Pointer) -> Value:
    """Adds up a pointer's offset arrays, in bytes."""
    type = pointer.type.of("i64")
    total = None
    for offset, scale in pointer.offsets:
        if scale != 1 or offset.type.element != "i64":
            exact = ExactForm(lambda count, scale=scale: count * scale)
            code = f"np.multiply({offset.name},{scale},dtype=np.int64)"
            offset = writer.compute(code, [offset], type, offset.extent, exact=exact)
        total = offset if total is None else _add(writer, total, offset, type)
    return writer.constant(0, type) if total is None else total.typed(type)


def addresses(writer: Writer, pointer: Pointer) -> Value:
    """The pointer as plain integers, which still say which tensor they came from."""
    type = pointer.type.of("i64")
    code = f"({pointer.base.name}+{1 << 63})%{1 << 64}-{1 << 63}"
    base = writer.compute(code, [pointer.base], type, None, exact=ExactForm(lambda x: x))
    return _add(writer, base, byte_offsets(writer, pointer), type) if pointer.offsets else base


def from_addresses(writer: Writer, value: Value, type: Type) -> Pointer:
    if value.extent is None:
        return Pointer(type, value.typed(ADDRESS))
    return Pointer(type, writer.constant(0, ADDRESS), ((value, 1),))


def flatten(writer: Writer, values: Iterable[AnyValue]) -> list[Value]:
    """Lists the plain variables that values and pointers consist of."""
    flat: list[Value] = []
    for value in values:
        if isinstance(value, BlockPointer):
            if value.pads_with_nan:
                raise Unsupported("a descriptor that pads with NaN cannot cross a branch or a loop")
            flat += value.parts
        elif isinstance(value, Pointer):
            flat.append(value.base)
            if value.type.shape:
                flat.append(byte_offsets(writer, value))
        else:
            flat.append(value)
    return flat


def declare(writer: Writer, type: Type) -> AnyValue:
    """Makes new variables for a value of this type, in the structure that `flatten` takes apart."""
    if type.pointee is None:
        return writer.variable(type)
    base = writer.variable(ADDRESS)
    if type.pointee.shape:
        sizes = tuple(writer.variable(ADDRESS) for _ in type.pointee.shape)
        strides = tuple(writer.variable(ADDRESS) for _ in type.pointee.shape)
        offsets = tuple(writer.variable(ADDRESS) for _ in type.pointee.shape)
        return BlockPointer(type, base, sizes, strides, offsets)
    if not type.shape:
        return Pointer(type, base)
    offset = writer.variable(type.of("i64"))
    return Pointer(type, base, ((offset, 1),))


def regroup(values: Sequence[AnyValue], flat: Iterable[Value]) -> list[AnyValue]:
    """Puts other variables into the structure of declared values."""
    parts = iter(flat)
    grouped: list[AnyValue] = []
    for value in values:
        first = next(parts)
        if isinstance(value, BlockPointer):
            sizes = tuple(next(parts) for _ in value.sizes)
            strides = tuple(next(parts) for _ in value.strides)
            offsets = tuple(next(parts) for _ in value.offsets)
            grouped.append(BlockPointer(value.type, first, sizes, strides, offsets))
        elif isinstance(value, Pointer):
            grouped.append(Pointer(value.type, first, tuple((next(parts), 1) for _ in value.offsets)))
        else:
            grouped.append(first)
    return grouped
