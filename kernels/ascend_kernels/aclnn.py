"""Calls any aclnn operator on torch_npu's tensors and stream, given its name and C argument types."""

import operator
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ascend_kernels import _cann
from ascend_kernels._cann import Unavailable, cann_version, is_stand_in

__all__ = ["Operator", "StatusError", "Unavailable", "cann_version", "is_stand_in"]

# The values of aclDataType.
_DTYPES = {
    torch.float32: 0,
    torch.float16: 1,
    torch.int8: 2,
    torch.int32: 3,
    torch.uint8: 4,
    torch.int16: 6,
    torch.int64: 9,
    torch.float64: 11,
    torch.bool: 12,
    torch.complex64: 16,
    torch.complex128: 17,
    torch.bfloat16: 27,
    torch.float8_e5m2: 35,
    torch.float8_e4m3fn: 36,
}
# As torch_npu does it: NCL, NCHW and NCDHW by rank, and otherwise ND.
_FORMATS = {3: 47, 4: 0, 5: 30}
_ND = 2
_INTEGERS = {f"int{bits}_t": range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (8, 16, 32, 64)}
_INTEGERS |= {f"uint{bits}_t": range(2**bits) for bits in (8, 16, 32, 64)}
_INTEGERS |= {"bool": range(2), "int": _INTEGERS["int32_t"]}
_REALS = "float", "double"
_KINDS = "aclTensor*", "aclTensorList*", "aclIntArray*", "aclScalar*", "char*", "aclDataType", *_REALS, *_INTEGERS
_MOST_REALS = 8
_MOST_ARGUMENTS = 94
_STATUSES = {
    161001: "a null argument",
    161002: "an invalid argument",
    361001: "a runtime error",
    561001: "shape inference failed",
    561002: "tiling failed",
    561003: "no kernel was found",
    561112: "no package of kernels was found",
}


class StatusError(RuntimeError):
    """An aclnn function returned `status`, which is not 0."""

    status: int


class _NoKernel(StatusError, Unavailable):
    """The status of an operator that has no kernel for this chip."""


class _Refused(StatusError, NotImplementedError):
    """The status of a simulated operator that does not take a call. The suite counts the case as declined."""

    @classmethod
    def like(cls, refusal: Any) -> "_Refused":
        error = cls(str(refusal))
        error.status = refusal.status
        return error


def _parse(name: str, parameters: str | Sequence[str]) -> list[tuple[str, str]]:
    """Gives the C type and the name of each parameter."""
    if isinstance(parameters, str):
        parameters = parameters.split(",")
    parsed = []
    for number, text in enumerate(parameters, 1):
        match = re.fullmatch(r"\s*(\w+)\s*(\*?)\s*(\w*)\s*", re.sub(r"\bconst\b", "", text))
        if match is None or match[1] + match[2] not in _KINDS:
            raise ValueError(f"{name}: {text.strip()!r} is not one of {', '.join(_KINDS)}")
        base_type, star, parameter_name = match.groups()
        parsed.append((base_type + star, parameter_name or f"argument {number}"))
    if len(parsed) > _MOST_ARGUMENTS or sum(kind in _REALS for kind, _ in parsed) > _MOST_REALS:
        raise ValueError(f"{name} may have {_MOST_ARGUMENTS} arguments, and {_MOST_REALS} of them float or double")
    return parsed


def _described(tensor: object, devices: set[torch.device]) -> tuple[Any, ...]:
    """Gives what aclCreateTensor needs to know of a tensor, and adds its device to `devices`."""
    if not isinstance(tensor, Tensor) or tensor.dtype not in _DTYPES:
        raise TypeError(f"not a tensor of a dtype that aclnn has: {getattr(tensor, 'dtype', type(tensor).__name__)}")
    if tensor.device.type != "npu" or devices - {tensor.device}:
        raise TypeError(f"on {tensor.device}, but all tensors must be on one NPU")
    devices.add(tensor.device)
    storage = tensor.untyped_storage()
    dtype = _DTYPES[tensor.dtype]
    form = _FORMATS.get(tensor.ndim, _ND)
    elements = storage.nbytes() // tensor.element_size()
    return tensor.shape, tensor.stride(), tensor.storage_offset(), dtype, form, elements, storage.data_ptr()


def _dtype_code(dtype: Any) -> int:
    """Gives the aclDataType of a torch dtype. A number is passed on, since aclnn has types that torch lacks."""
    if not isinstance(dtype, torch.dtype):
        return operator.index(dtype)
    if dtype not in _DTYPES:
        raise TypeError(f"no aclDataType is known for {dtype}; pass its number instead")
    return _DTYPES[dtype]


def _converted(kind: str, value: Any, devices: set[torch.device]) -> tuple[str, object]:
    """Checks a value against its C type, and gives the pair that the C++ binding takes."""
    if kind == "aclDataType":
        return _converted("int", _dtype_code(value), devices)
    if kind in _INTEGERS:
        if operator.index(value) not in _INTEGERS[kind]:
            raise TypeError(f"{value} is out of the range of {kind}")
        return "integer", operator.index(value) % 2**64
    if kind in _REALS:
        return kind, float(value)
    if value is None:
        return kind, None
    if kind == "aclTensor*":
        return kind, _described(value, devices)
    if kind == "aclTensorList*":
        return kind, [_described(tensor, devices) for tensor in value]
    if kind == "aclIntArray*":
        return kind, list(map(operator.index, value))
    if not isinstance(value, str if kind == "char*" else (int, float)):
        raise TypeError(f"a {type(value).__name__} is no {kind}")
    return kind, value


class Operator:
    """An aclnn operator. `parameters` are those that its header gives `NAMEGetWorkspaceSize`, less the last two.

    Call it with a value for each: outputs are allocated by the caller, and None is a null pointer. It raises
    `Unavailable` if no library has the operator, if CANN's major version is below `since_cann`, or if CANN finds no
    kernel for an operator that has not yet run in this process.
    """

    def __init__(self, name: str, parameters: str | Sequence[str], *, since_cann: int | None = None) -> None:
        self._name = name
        self._parameters = _parse(name, parameters)
        self._since_cann = since_cann

    def __call__(self, *arguments: object) -> None:
        _cann.require(self._name, self._since_cann)
        if len(arguments) != len(self._parameters):
            raise TypeError(f"{self._name} takes {len(self._parameters)} arguments, not {len(arguments)}")
        values = []
        devices: set[torch.device] = set()
        for (kind, name), value in zip(self._parameters, arguments):
            try:
                values.append(_converted(kind, value, devices))
            except (TypeError, ValueError) as error:
                raise TypeError(f"{self._name}, {name}: {error}") from None
        npu = _cann.torch_npu().npu
        workspace = []

        def prepare(size: int) -> tuple[int, int]:
            # The allocator reuses this only for later work on the same stream, so it may be dropped after the launch.
            workspace.append(torch.empty(size, dtype=torch.uint8, device="npu"))
            # Reading the raw stream makes torch_npu submit all the work that it has queued.
            return workspace[0].data_ptr() if size else 0, npu.current_stream().npu_stream

        try:
            with npu.device(next(iter(devices), npu.current_device())), _cann.raising_faults():
                failure = _cann.libraries_for(self._name).call(self._name, values, prepare)
        except NotImplementedError as refusal:
            raise _Refused.like(refusal) from None
        if failure is not None:
            raise self._error_of(*failure)
        _cann.has_run.add(self._name)

    def _error_of(self, function: str, status: int, message: bytes) -> StatusError:
        """Makes the error for a status. It is also `Unavailable` if the operator has no kernel and has never run."""
        is_lacking = status in _cann.NO_KERNEL_STATUSES and self._name not in _cann.has_run
        kind = _NoKernel if is_lacking else StatusError
        meaning = _STATUSES.get(status, "an error")
        error = kind(f"{function} returned {status}, {meaning}: {message.decode(errors='replace').strip()}")
        error.status = status
        return error
