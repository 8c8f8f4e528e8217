"""How the generated code holds TTIR's values.

Integers are signed, whatever their use; an i1 is a bool; half floats and fp8 are the fp32 values they represent.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.ir.types import Type

Array = NDArray[Any]
Shape = tuple[int, ...]
ADDRESS = Type("i64")

_REGISTERS: dict[str, np.dtype[Any]] = {
    "i1": np.dtype(np.bool_),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{name: np.dtype(np.float32) for name in ("f8E4M3FN", "f8E5M2", "f16", "bf16", "f32")},
    "f64": np.dtype(np.float64),
}


def register_type(type: Type) -> np.dtype[Any]:
    if type.element not in _REGISTERS:
        raise Unsupported(f"the simulator has no {type.element} values")
    return _REGISTERS[type.element]


def wrap(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


@dataclass(eq=False)
class Scope:
    """A Python block that is being written."""

    depth: int
    lines: list[str] = field(default_factory=list)
    computed: dict[str, "Value"] = field(default_factory=dict)


@dataclass(frozen=True)
class Value:
    """A Python variable that holds a number or a block of numbers.

    Splats and broadcasts are lazy: `extent` is the shape that the array really has, with 1 on the axes that
    repeat, or None for a plain scalar that stands for every lane.
    """

    name: str
    type: Type
    extent: Shape | None
    scope: Scope
    may_be_undefined: bool = False
    constant: Any = None

    def typed(self, type: Type) -> "Value":
        return replace(self, type=type)


@dataclass(frozen=True)
class Pointer:
    """A scalar address plus arrays of offsets, each with its scale in bytes. The memory core adds them up."""

    type: Type
    base: Value
    offsets: tuple[tuple[Value, int], ...] = ()


@dataclass(frozen=True)
class BlockPointer:
    """A block pointer, or a tensor descriptor with its offsets at 0."""

    type: Type
    base: Value
    sizes: tuple[Value, ...]
    strides: tuple[Value, ...]
    offsets: tuple[Value, ...]
    pads_with_nan: bool = False

    @property
    def parts(self) -> list[Value]:
        return [self.base, *self.sizes, *self.strides, *self.offsets]


AnyValue = Value | Pointer | BlockPointer
