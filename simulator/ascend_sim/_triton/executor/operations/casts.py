"""Conversions between types."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.executor import pointers
from ascend_sim._triton.executor.operations.elementwise import ROUND, bits_of, call, elementwise, from_bits, unsigned
from ascend_sim._triton.executor.overflow import Cause, ExactForm
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.values import AnyValue, Array, Pointer, Value, register_type
from ascend_sim._triton.ir.nodes import Operation
from ascend_sim._triton.ir.types import Type

_TOWARDS_ZERO = 0
_UNCHANGED = ExactForm(lambda x: x)


def narrow_towards_zero(wide: Array) -> Array:
    narrow = np.asarray(wide).astype(np.float32)
    return np.where(np.abs(narrow.astype(np.longdouble)) > np.abs(wide), np.nextafter(narrow, np.float32(0)), narrow)


def narrow_to_odd(values: Any) -> Array:
    """Converts to fp32 with a sticky last bit, after which rounding to a half type is as good as rounding once."""
    wide = np.asarray(values).astype(np.longdouble)
    narrow = narrow_towards_zero(wide)
    return np.asarray(narrow.view(np.int32) | (narrow != wide)).view(np.float32)


def _truncate_float(type: Type, values: Array) -> Array:
    """Converts to a narrower float type, rounding towards zero."""
    narrow = narrow_towards_zero(values)
    if type.element == "f32":
        return narrow
    nearest = ROUND[type.element](narrow)
    bits = bits_of(type, nearest)
    was_rounded_away = np.abs(nearest) > np.abs(narrow)
    return from_bits(type, bits - was_rounded_away.astype(bits.dtype))


def _float_to_integer(bits: int, signed: bool, values: Array) -> Array:
    """Saturates to `bits` bits, with NaN as 0, as the hardware does; MLIR leaves the result open."""
    dtype = np.dtype(f"{'i' if signed else 'u'}{bits // 8}")
    low = np.iinfo(dtype).min
    high = np.iinfo(dtype).max
    above = values >= float(high + 1)
    inside = np.where(above | np.isnan(values), 0, np.maximum(values, float(low))).astype(dtype)
    return np.where(above, dtype.type(high), inside)


def _converted(translator: Translator, type: Type, value: Value, view: Callable[[Array], Any], **options: Any) -> Value:
    """Applies `view` to a value and converts the result.

    A copy that changes the type is still a copy, so a conversion counts as a move.
    """
    template = f"{translator.bind(view)}({{0}}).astype({translator.bind(register_type(type))})"
    return elementwise(translator, type, [value], template, moves=True, **options)


def _signed(values: Array) -> Array:
    return np.negative(values, dtype=np.int8) if values.dtype == np.bool_ else values


@translates("arith.extsi", "arith.index_cast")
def _extend_signed(translator: Translator, operation: Operation, value: Value) -> Value:
    """Widens a signed integer. A Python integer needs no conversion."""
    if value.type.bits > operation.type.bits:
        return _truncate(translator, operation, value)
    if value.extent is None and value.type.bits > 1:
        if value.constant is None:
            return value.typed(operation.type)
        return translator.constant(value.constant, operation.type)
    return _converted(translator, operation.type, value, _signed, exact=_UNCHANGED)


@translates("arith.extui")
def _extend_unsigned(translator: Translator, operation: Operation, value: Value) -> Value:
    scalar = f"{{0}}&{(1 << value.type.bits) - 1}"
    return _converted(translator, operation.type, value, unsigned, scalar=scalar, exact=_UNCHANGED)


@translates("arith.trunci")
def _truncate(translator: Translator, operation: Operation, value: Value) -> Value:
    """Narrows an integer. It wraps, unless an annotation asks for saturation."""
    type = operation.type
    if type.bits == 1:
        return elementwise(translator, type, [value], "({0}&1)!=0")
    if operation in translator.kernel.saturating:
        limit = 1 << type.bits - 1
        return _converted(translator, type, value, lambda x: np.clip(x, -limit, limit - 1))
    return _converted(
        translator, type, value, np.asarray, exact=ExactForm(lambda x: x, may_wrap=type.bits == 32, cause=Cause.CUT)
    )


@translates("arith.extf", "arith.truncf", "tt.fp_to_fp")
def _convert_float(translator: Translator, operation: Operation, value: Value) -> Value:
    """Converts between float types, and rounds only once."""
    source = value.type
    type = operation.type
    if register_type(type) == register_type(source) and not type.is_narrow_float:
        return value.typed(type)
    if operation.attributes.get("rounding") == _TOWARDS_ZERO:
        return call(translator, type, [value], functools.partial(_truncate_float, type), moves=True)
    if source.element == "f64" and type.is_narrow_float:
        return call(translator, type, [value], narrow_to_odd, moves=True)
    if type.is_narrow_float:
        return elementwise(translator, type, [value], "{0}", moves=True)
    return _converted(translator, type, value, np.asarray)


@translates("arith.sitofp", "arith.uitofp")
def _integer_to_float(translator: Translator, operation: Operation, value: Value) -> Value:
    view = _signed if operation.name == "arith.sitofp" else unsigned
    if operation.type.element == "bf16" and value.type.bits > 16:
        return call(translator, operation.type, [value], lambda x: narrow_to_odd(view(x)))
    return _converted(translator, operation.type, value, view)


@translates("arith.fptosi", "arith.fptoui")
def _to_integer(translator: Translator, operation: Operation, value: Value) -> Value:
    type = operation.type
    bits = type.bits if operation in translator.kernel.saturating else max(type.bits, 32)
    convert = functools.partial(_float_to_integer, bits, operation.name == "arith.fptosi")
    return _converted(translator, type, value, convert)


def _reinterpret(source: Type, target: Type, values: Array) -> Array:
    """Reads the bits of one type as another. Narrow floats are held as fp32, so they are packed first."""
    if source.is_narrow_float:
        values = bits_of(source, values)
    if target.is_narrow_float:
        return from_bits(target, values)
    return values.view(register_type(target))


def reinterpreted(translator: Translator, value: Value, type: Type) -> Value:
    """Returns the same bits, as numbers of another type."""
    convert = functools.partial(_reinterpret, value.type, type)
    return call(translator, type, [value], convert, rounds=False, moves=True)


@translates("arith.bitcast", "tt.bitcast")
def _bitcast(translator: Translator, operation: Operation, value: AnyValue) -> AnyValue:
    """Changes the type of a pointer, or reinterprets the bits of numbers."""
    if not isinstance(value, Value) or value.type == operation.type:
        return replace(value, type=operation.type)
    return reinterpreted(translator, value, operation.type)


@translates("tt.ptr_to_int")
def _pointer_to_integer(translator: Translator, operation: Operation, pointer: Pointer) -> Value:
    return elementwise(
        translator, operation.type, [pointers.addresses(translator, pointer)], "launch.tensors.to_raw({0})"
    )


@translates("tt.int_to_ptr")
def _integer_to_pointer(translator: Translator, operation: Operation, value: Value) -> Pointer:
    if operation.type.pointee is None or operation.type.pointee.shape:
        raise Unsupported("the simulator cannot make a block pointer from an integer")
    tagged = elementwise(translator, value.type.of("i64"), [value], "launch.tensors.from_raw({0})")
    return pointers.from_addresses(translator, tagged, operation.type)
