"""The table of the dtypes that the suite knows. It needs no torch, since declaring an operator does not."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class SmallValues:
    """Huawei's precision standard counts the wrong values among the small ones, and does not measure their errors."""

    threshold: float  # also the floor under the denominator of each of the standard's ratios
    allowed_error: float


@dataclass(frozen=True)
class Dtype:
    """What the suite knows of a dtype, beyond what `torch.finfo` says."""

    name: str  # as torch and a case spell it
    kind: Literal["float", "integer", "bool"]
    synonyms: tuple[str, ...] = ()  # other spellings that `--only` accepts
    small_values: SmallValues | None = None  # None if Huawei's standard does not cover the dtype


# The floats are in the order in which cases prefer them: the simplest first.
_TABLE = (
    Dtype("float32", "float", ("fp32",), SmallValues(threshold=2.0**-14, allowed_error=2.0**-30)),
    Dtype("float16", "float", ("fp16", "half"), SmallValues(threshold=2.0**-11, allowed_error=2.0**-16)),
    Dtype("bfloat16", "float", ("bf16",), SmallValues(threshold=2.0**-8, allowed_error=2.0**-16)),
    Dtype("int8", "integer"),
    Dtype("int32", "integer"),
    Dtype("int64", "integer"),
    Dtype("bool", "bool"),
)
DTYPES = {dtype.name: dtype for dtype in _TABLE}
FLOAT_DTYPES = tuple(dtype.name for dtype in _TABLE if dtype.kind == "float")
INTEGER_DTYPES = tuple(dtype.name for dtype in _TABLE if dtype.kind == "integer")
SMALL_VALUES = {dtype.name: dtype.small_values for dtype in _TABLE if dtype.small_values}


def name_of_dtype(dtype: object) -> str:
    """Gives the name of a `torch.dtype`, or of text such as "torch.float16"."""
    return str(dtype).removeprefix("torch.")


def without_synonym(spelling: str) -> str:
    """Gives the name that a synonym such as "bf16" stands for. Any other text stays as it is."""
    for dtype in _TABLE:
        if spelling in dtype.synonyms:
            return dtype.name
    return spelling
