"""What all operations that work lane by lane have in common."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascend_sim import _core
from ascend_sim._triton.executor.fp8 import FP8
from ascend_sim._triton.executor.values import Array, Value, register_type
from ascend_sim._triton.executor.writer import Writer
from ascend_sim._triton.ir.types import Type

ROUND: dict[str, Callable[[Any], Array]] = {
    "f16": _core.round_f16,
    "bf16": _core.round_bf16,
    **{name: fp8.round for name, fp8 in FP8.items()},
}


def bits_of(type: Type, values: Array) -> Array:
    """Returns the integers that a half float or an fp8 has in memory."""
    if type.is_fp8:
        return FP8[type.element].to_bits(values)
    return _core.reinterpret_half(_core.Kind.__members__[type.element], values, True)


def from_bits(type: Type, bits: Array) -> Array:
    """Reads integers as half floats or fp8."""
    if type.is_fp8:
        return FP8[type.element].from_bits(bits)
    return _core.reinterpret_half(_core.Kind.__members__[type.element], bits, False)


def rounded(writer: Writer, code: str, type: Type) -> str:
    return f"{writer.bind(ROUND[type.element])}({code})" if type.is_narrow_float else code


def fits_the_core(writer: Writer, block: Type) -> bool:
    """Says whether the core can compute on such a block. Only in a launch do arrays have the axes of their types."""
    return writer.has_launch and len(block.shape) in (1, 2)


def elementwise(
    writer: Writer,
    type: Type,
    operands: Sequence[Value],
    template: str,
    *,
    scalar: str | None = None,
    native: str = "",
    rounds: bool = True,
    **tracking: Any,
) -> Value:
    """Applies a numpy expression in which `{0}` is the first operand.

    `scalar` is a faster one for Python numbers. `native` is numpy's name for the function, which the core may have too.
    """
    extents = [operand.extent for operand in operands if operand.extent is not None]
    names = [operand.name for operand in operands]
    function = _core.LANE_FUNCTIONS.get((native, register_type(operands[-1].type)))
    if not extents and scalar is not None:
        code = scalar.format(*names)
    elif extents and function and fits_the_core(writer, type):
        code = f"{writer.bind(function)}({','.join(names)})"
    else:
        code = template.format(*map(writer.array, operands))
        if not extents and type.is_integer:
            code = f"({code}).item()"
    extent = tuple(map(max, zip(*extents))) if extents else None
    return writer.compute(rounded(writer, code, type) if rounds else code, operands, type, extent, **tracking)


def call(writer: Writer, type: Type, operands: Sequence[Value], function: Callable[..., Any], **options: Any) -> Value:
    """Applies a function of arrays, and converts what it returns to the result's type."""
    arguments = ",".join(f"{{{index}}}" for index in range(len(operands)))
    template = f"np.asarray({writer.bind(function)}({arguments}),{writer.bind(register_type(type))})"
    return elementwise(writer, type, operands, template, **options)


def unsigned(values: Any) -> Array:
    array = np.asarray(values)
    return array.view(f"u{array.itemsize}")
