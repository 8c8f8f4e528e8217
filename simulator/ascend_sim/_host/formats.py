"""torch_npu's own dtypes and storage formats. In the simulator every tensor is stored in the plain format, ND."""

import enum
from collections.abc import Callable
from typing import Any

import torch

from ascend_sim._host.modules import note_gap

# torch_npu names a dtype by its number in CANN's `aclDataType`, plus this offset.
_DTYPE_OFFSET = 256
_ACL_DTYPES = {
    "float32": 0,
    "float16": 1,
    "int8": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 6,
    "uint16": 7,
    "uint32": 8,
    "int64": 9,
    "uint64": 10,
    "float64": 11,
    "bool": 12,
    "complex64": 16,
    "complex128": 17,
    "bfloat16": 27,
    "int4": 29,
    "uint1": 30,
    "complex32": 33,
    "hifloat8": 34,
    "float8_e5m2": 35,
    "float8_e4m3fn": 36,
    "float8_e8m0fnu": 37,
    "float6_e3m2": 38,
    "float6_e2m3": 39,
    "float4_e2m1fn_x2": 40,
    "float4_e1m2fn_x2": 41,
}
DType = enum.IntEnum("DType", {name: _DTYPE_OFFSET + code for name, code in _ACL_DTYPES.items()})  # type: ignore[misc]


class Format(enum.IntEnum):
    """The common values of CANN's `aclFormat`."""

    UNDEFINED = -1
    NCHW = 0
    NHWC = 1
    ND = 2
    NC1HWC0 = 3
    FRACTAL_Z = 4
    NDHWC = 27
    FRACTAL_NZ = 29
    NCDHW = 30


# In these, the elements lie in the order of the tensor's axes.
_PLAIN_FORMATS = (Format.UNDEFINED, Format.NCHW, Format.NHWC, Format.ND, Format.NDHWC, Format.NCDHW)


def _npu_format_cast(input: torch.Tensor, acl_format: int | torch.Tensor, **options: Any) -> torch.Tensor:
    """A format changes how the elements are stored, and none of their values. So host code can go on."""
    if not isinstance(acl_format, torch.Tensor) and acl_format not in _PLAIN_FORMATS:
        note_gap(f"torch_npu.npu_format_cast to format {acl_format}: a kernel would see the tensor in the ND format")
    return input


def _npu_dtype_cast(input: torch.Tensor, dtype: torch.dtype | int, input_dtype: int | None = None) -> torch.Tensor:
    if not isinstance(dtype, torch.dtype) or input_dtype is not None:
        raise note_gap("torch_npu.npu_dtype_cast is simulated for torch's own dtypes only")
    return input.to("npu", dtype)


CASTS: dict[str, Callable[..., Any]] = {"npu_dtype_cast": _npu_dtype_cast, "npu_format_cast": _npu_format_cast}


def format_names() -> dict[str, object]:
    """Returns what the `torch_npu` module has of dtypes and formats, by name."""
    return {"Format": Format, **DType.__members__}
