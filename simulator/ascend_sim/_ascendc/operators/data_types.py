"""CANN's data types and formats, by their numbers."""

from typing import NamedTuple

import torch

from ascend_sim._session.findings import Unsupported


class DataType(NamedTuple):
    """A data type: its name in CANN, its type in a kernel, and its dtype if torch has one."""

    name: str
    in_kernels: str
    dtype: torch.dtype | None


_DATA_TYPES = {
    0: DataType("DT_FLOAT", "float", torch.float32),
    1: DataType("DT_FLOAT16", "half", torch.float16),
    2: DataType("DT_INT8", "int8_t", torch.int8),
    3: DataType("DT_INT32", "int32_t", torch.int32),
    4: DataType("DT_UINT8", "uint8_t", torch.uint8),
    6: DataType("DT_INT16", "int16_t", torch.int16),
    7: DataType("DT_UINT16", "uint16_t", torch.uint16),
    8: DataType("DT_UINT32", "uint32_t", torch.uint32),
    9: DataType("DT_INT64", "int64_t", torch.int64),
    10: DataType("DT_UINT64", "uint64_t", torch.uint64),
    11: DataType("DT_DOUBLE", "double", torch.float64),
    12: DataType("DT_BOOL", "bool", torch.bool),
    27: DataType("DT_BF16", "bfloat16_t", torch.bfloat16),
    29: DataType("DT_INT4", "AscendC::int4b_t", None),
}
_NUMBERS = {data_type.dtype: number for number, data_type in _DATA_TYPES.items()}
UNDEFINED = 28
ND = 2
# NCHW, NHWC, NCDHW, DHWCN and NCL only name the axes. An aclnn call takes them as ND.
PLAIN_FORMATS = (0, 1, 30, 31, 47)


def data_type(number: int) -> DataType:
    if number not in _DATA_TYPES:
        raise Unsupported(f"the simulator does not have CANN's data type number {number}")
    return _DATA_TYPES[number]


def dtype_of(number: int) -> torch.dtype:
    found = data_type(number)
    if found.dtype is None:
        raise Unsupported(f"the simulator cannot make a tensor of {found.name}, since torch has no such dtype")
    return found.dtype


def number_of(dtype: torch.dtype) -> int:
    """Returns CANN's number for a dtype. One that the A2 and the A3 lack gives a number that no operator takes."""
    return _NUMBERS.get(dtype, UNDEFINED)


def name_of(number: int) -> str:
    return _DATA_TYPES[number].name if number in _DATA_TYPES else "another type"
