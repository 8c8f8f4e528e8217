"""Packs the arguments of a launch as the kernel's parameters lie in memory."""

import numbers
import operator
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from ascend_sim._ascendc.launching.libraries import Type
from ascend_sim._ascendc.launching.programs import Kernel
from ascend_sim._device import allocator, backend, graphs, leniency
from ascend_sim._device.recording import as_captured

_FLOAT_TYPES = {2: torch.float16, 4: torch.float32, 8: torch.float64}
SYSTEM_WORKSPACE_BYTES = 16 << 20


class Address(int):
    """A raw pointer that host code passes."""


class UserWorkspace(Address):
    """A pointer to the part of a workspace that follows the system's part."""


@dataclass
class Packed:
    """The bytes of all arguments, and the memory that each pointer among them was made from."""

    data: bytearray = field(default_factory=bytearray)
    tensors: dict[str, torch.Tensor] = field(default_factory=dict)
    system_workspace: int | None = None


def pack(kernel: Kernel, arguments: Sequence[object]) -> Packed:
    """Packs the arguments. Raises `TypeError` or `ValueError` for one that does not fit its parameter."""
    names = _parameter_names(kernel)
    if len(arguments) != len(names):
        listed = ", ".join(names)
        raise TypeError(f"{kernel.definition.name}({listed}) takes {len(names)} arguments, but got {len(arguments)}")
    packed = Packed()
    for name, parameter, argument in zip(names, kernel.parameters, arguments):
        what = f"`{name}` of {kernel.definition.name}"
        if parameter.kind == b"p":
            value = struct.pack("Q", _pointer(argument, name, what, packed))
        elif parameter.kind == b"s":
            value = _struct(argument, parameter, what)
        else:
            value = _number(argument, parameter, what)
        packed.data += bytes(parameter.offset - len(packed.data)) + value
    return packed


def _parameter_names(kernel: Kernel) -> list[str]:
    """Returns a name for each parameter. The members of a pack are numbered."""
    names = kernel.definition.parameters
    if len(names) == len(kernel.parameters):
        return names
    return [*names[:-1], *(f"{names[-1]}[{index}]" for index in range(len(kernel.parameters) - len(names) + 1))]


def _pointer(argument: object, name: str, what: str, packed: Packed) -> int:
    if argument is None:
        return 0
    if isinstance(argument, Address):
        start = int(argument)
        if isinstance(argument, UserWorkspace):
            start = packed.system_workspace = argument - SYSTEM_WORKSPACE_BYTES
        # A raw pointer does not say which view it was taken from, so it may reach all of the storage.
        if (whole := backend.tensor_at(start)) is not None:
            packed.tensors[name] = whole
        return argument
    if isinstance(argument, (bytes, bytearray)):
        argument = torch.tensor(list(argument), dtype=torch.uint8, device="cpu")
        # Beside the real torch_npu there is no simulated device.
        if backend.is_loaded():
            argument = allocator.place_on_npu(argument)
    if not isinstance(argument, torch.Tensor):
        raise TypeError(f"{what} is a pointer, so it takes a tensor, bytes or None, not {type(argument).__name__}")
    if argument.device.type not in ("cpu", "npu") or argument.layout != torch.strided:
        raise ValueError(f"{what} must be a dense tensor on the npu, not a {argument.layout} one on {argument.device}")
    if argument.is_cpu:
        leniency.warn(f"the kernel's argument `{name}` is a CPU tensor", "Move it with .npu()")
    packed.tensors[name] = as_captured(argument) if graphs.is_current_stream_capturing() else argument
    return argument.data_ptr()


def _struct(argument: object, parameter: Type, what: str) -> bytes:
    try:
        value = memoryview(argument).tobytes()  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{what} is a struct, so it takes bytes, not {type(argument).__name__}") from None
    if len(value) != parameter.size:
        raise ValueError(f"{what} is a struct of {parameter.size} bytes, but got {len(value)}")
    return value


def _number(argument: object, parameter: Type, what: str) -> bytes:
    if parameter.kind == b"f":
        if not isinstance(argument, numbers.Real):
            raise TypeError(f"{what} takes a number, not {type(argument).__name__}")
        rounded = torch.tensor([float(argument)], dtype=_FLOAT_TYPES[parameter.size], device="cpu")
        return rounded.numpy().tobytes()
    if not isinstance(argument, numbers.Integral):
        raise TypeError(f"{what} takes an integer, not {type(argument).__name__}")
    integer = operator.index(argument)
    is_signed = parameter.kind == b"i"
    bits = 1 if parameter.kind == b"b" else 8 * parameter.size
    lowest = -(1 << bits - 1) if is_signed else 0
    highest = lowest + (1 << bits) - 1
    if not lowest <= integer <= highest:
        raise ValueError(f"{what} takes {lowest} to {highest}, but got {integer}")
    return integer.to_bytes(parameter.size, "little", signed=is_signed)
