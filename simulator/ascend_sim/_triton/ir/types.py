"""TTIR's types."""

import functools
import math
import re
from dataclasses import dataclass, replace

_SHAPED = re.compile(r"tensor<((?:\d+x)*)(.*)>")
_POINTER = re.compile(r"!tt\.ptr<(.*?)(?:, \d+)?>")
_DESCRIPTOR = re.compile(r"!tt\.tensordesc<(?:tensor<(.*)>|(.*))>")


@dataclass(frozen=True)
class Type:
    """A scalar, or a block of scalars. `element` is a name such as `i32` or `bf16`, or `ptr` or `descriptor`."""

    element: str
    shape: tuple[int, ...] = ()
    pointee: "Type | None" = None

    @property
    def is_integer(self) -> bool:
        return self.element[0] == "i"

    @property
    def is_half(self) -> bool:
        return self.element in ("f16", "bf16")

    @property
    def is_fp8(self) -> bool:
        return self.element.startswith("f8")

    @property
    def is_narrow_float(self) -> bool:
        """Says whether values of this type are held as fp32, and so must be rounded."""
        return self.is_half or self.is_fp8

    @property
    def bits(self) -> int:
        width = re.search(r"\d+", self.element)
        return int(width[0]) if width else 64

    @property
    def item_size(self) -> int:
        return (self.bits + 7) // 8

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def with_shape(self, shape: tuple[int, ...]) -> "Type":
        return replace(self, shape=shape)

    def of(self, element: str) -> "Type":
        return Type(element, self.shape)


@functools.lru_cache(maxsize=4096)
def parse_type(text: str) -> Type:
    """Reads a type, such as `tensor<16x!tt.ptr<f32>>`."""
    if shaped := _SHAPED.fullmatch(text):
        return parse_type(shaped[2]).with_shape(tuple(int(size) for size in shaped[1].split("x")[:-1]))
    if pointer := _POINTER.fullmatch(text):
        return Type("ptr", pointee=parse_type(pointer[1]))
    if descriptor := _DESCRIPTOR.fullmatch(text):
        return Type("descriptor", pointee=parse_type(f"tensor<{descriptor[1] or descriptor[2]}>"))
    # Descriptors name the signedness of their integers, which nothing else in TTIR does.
    return Type("i64" if text == "index" else re.sub(r"^[su]i", "i", text))
