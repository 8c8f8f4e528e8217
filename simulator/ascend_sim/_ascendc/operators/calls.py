"""The arguments of one call of an operator, as its host code is told them, and its refusal."""

import operator
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ascend_sim._ascendc.operators.definition import Attribute, Form

_FORMATS = {"bool": "?", "int": "q", "float": "f"}


class Refused(NotImplementedError):
    """An operator does not take this call. The message has the operator's own words, if it gives any.

    The suite counts such a call as declined, and not as a failure. `status` is what an aclnn entry returns for it.
    """

    def __init__(self, message: str, status: int = 161002) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Operand:
    """What host code is told about a tensor. It sees the values only of one that is on the host."""

    form: Form
    shape: Sequence[int]
    storage_shape: Sequence[int]
    host_values: bytes | None = None


@dataclass(frozen=True)
class AttributeValue:
    """The bytes of an attribute. `count` is -1 unless it is a list."""

    data: bytes
    count: int = -1


@dataclass(frozen=True)
class Call:
    """The arguments of one call. Each parameter has a list of operands, which is empty if it is absent."""

    inputs: Sequence[Sequence[Operand]]
    outputs: Sequence[Sequence[Operand]]
    attributes: Sequence[AttributeValue]
    # In a generated entry, an absent tensor keeps its place for GetInputShape. In a handwritten one, the next takes it.
    skips_absent: bool = False


def attribute_value(attribute: Attribute, value: Any) -> AttributeValue:
    """Packs an attribute as the tiling reads it. Raises `TypeError` if it is not of the attribute's kind."""
    kind = attribute.kind.removesuffix("s")
    try:
        if kind == "str":
            return AttributeValue(value.encode())
        items = list(value) if attribute.kind.endswith("s") else [value]
        if kind == "float":
            # Unlike `struct`, this rounds a number that is too large to infinity, as C does.
            data = torch.tensor(items, dtype=torch.float64, device="cpu").float().numpy().tobytes()
        else:
            data = struct.pack(f"{len(items)}{_FORMATS[kind]}", *map(operator.index, items))
    except (AttributeError, TypeError, ValueError, struct.error):
        wanted = f"a list of {kind}" if attribute.kind.endswith("s") else kind
        raise TypeError(f"the attribute `{attribute.name}` takes {wanted}, not {value!r}") from None
    return AttributeValue(data, len(items) if attribute.kind.endswith("s") else -1)
