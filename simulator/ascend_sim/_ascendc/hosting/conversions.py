"""Converts the arguments that host code passes to the types of the kernel's parameters, as C++ would."""

import ctypes
import struct
from collections.abc import Sequence

from ascend_sim._ascendc.launching.arguments import Address
from ascend_sim._ascendc.launching.libraries import Type

# The kind of an argument, as in `Type`, and its bytes.
HostArgument = tuple[bytes, bytes]
_FLOAT_FORMATS = {2: "e", 4: "f", 8: "d"}


def convert(arguments: Sequence[HostArgument], parameters: Sequence[Type]) -> list[object]:
    """Returns values for `pack`, which also reports those that cannot be converted."""
    if len(arguments) != len(parameters):
        return list(arguments)
    return [_converted(kind, data, parameter) for (kind, data), parameter in zip(arguments, parameters)]


def _converted(kind: bytes, data: bytes, parameter: Type) -> object:
    if kind == b"s":
        return data
    if kind == b"f":
        (real,) = struct.unpack(_FLOAT_FORMATS[len(data)], data)
        if parameter.kind not in b"iu":
            return bool(real) if parameter.kind == b"b" else real
        integer = int(real)
    else:
        integer = int.from_bytes(data, "little", signed=kind == b"i")
    if parameter.kind == b"p":
        return Address(integer)
    if parameter.kind == b"s" and kind == b"p" and integer:
        # ACLRT_LAUNCH_KERNEL takes a pointer to a struct that the kernel takes by value.
        return ctypes.string_at(integer, parameter.size)
    if parameter.kind in b"iu":
        wrapped = (integer % (1 << 8 * parameter.size)).to_bytes(parameter.size, "little")
        return int.from_bytes(wrapped, "little", signed=parameter.kind == b"i")
    return bool(integer) if parameter.kind == b"b" else integer
