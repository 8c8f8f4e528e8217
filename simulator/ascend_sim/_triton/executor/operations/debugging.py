"""`device_assert`, `assume` and `device_print`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ascend_sim._triton.executor import pointers
from ascend_sim._triton.executor.operations.elementwise import bits_of, unsigned
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.values import Array, Pointer, Value
from ascend_sim._triton.ir.nodes import Operation


@translates("tt.assert", "llvm.intr.assume")
def _assert(translator: Translator, operation: Operation, condition: Value) -> None:
    """Checks a `device_assert` or an `assume` in every lane."""
    if operation.name == "tt.assert":
        message = f"device_assert failed: {operation.attributes['message']}"
    else:
        message = "the condition given to tl.assume is false"
    translator.require_defined([condition], "an assertion")
    fail = f"launch.fail_assertion({translator.bind(message)},{translator.bind(translator.location)})"
    translator.emit(f"if not np.all({condition.name}):{fail}")


@translates("tt.print")
def _print(translator: Translator, operation: Operation, *values: Value | Pointer) -> None:
    """Prints values in the form that Triton's `device_print` has."""
    attributes = operation.attributes
    numbers = [translator.whole(pointers.addresses(translator, v) if isinstance(v, Pointer) else v) for v in values]

    def show(array: Array, value: Value, signed: bool) -> str:
        if attributes["hex"]:
            if value.type.is_narrow_float:
                array = bits_of(value.type, array)
            return np.array2string(unsigned(array), formatter={"int": hex})
        return np.array2string(unsigned(array) if value.type.is_integer and not signed else array)

    def write(program: Sequence[int], *arrays: Any) -> None:
        print(f"pid {program}{attributes['prefix']}{' '.join(map(show, arrays, numbers, attributes['isSigned']))}")

    translator.emit(f"{translator.bind(write)}((id0,id1,id2),{','.join(map(translator.array, numbers))})")
