"""A case: the small piece of data from which a call's tensors are built. Its meaning never changes within a format."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ascend_conformance._errors import UsageError

FORMAT = 1
_MAX_BYTES = 1 << 20
AxisValue = int | str
Axes = Mapping[str, AxisValue]
Arguments = dict[str, Any]


class Case(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """The values of an operator's axes, and the seed of its tensors' values."""

    format: int = FORMAT
    operator: str
    axes: dict[str, AxisValue]
    seed: int = 0
    invalid: str | msgspec.UnsetType = msgspec.UNSET  # names a change that makes the input one to refuse
    earlier: dict[str, AxisValue] | msgspec.UnsetType = (
        msgspec.UNSET
    )  # the axes of a call that a new process makes first

    @property
    def earlier_case(self) -> "Case | None":
        return Case(operator=self.operator, axes=self.earlier, seed=self.seed) if self.earlier else None

    @property
    def earlier_changes(self) -> dict[str, AxisValue]:
        """The values in which the earlier call differs from this one."""
        earlier = self.earlier or {}
        return {name: value for name, value in earlier.items() if self.axes.get(name) != value}

    def describe_earlier(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.earlier_changes.items())

    def __hash__(self) -> int:
        return hash((self.operator, frozenset(self.axes.items()), self.seed))


class _Header(msgspec.Struct):
    """The one field that a case of any format has."""

    format: int


def read_case(path: Path) -> Case:
    """Reads a stored case. Raises UsageError if the file is anything else."""
    try:
        if path.stat().st_size > _MAX_BYTES or path.is_char_device():
            raise UsageError(f"{path} is larger than a case can be ({_MAX_BYTES >> 20} MiB)")
        text = path.read_text(encoding="utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Header).format) != FORMAT:
            raise UsageError(f"{path} has format {version}, and this release reads format {FORMAT}: upgrade it")
        return msgspec.json.decode(text, type=Case)
    except (OSError, UnicodeDecodeError, RecursionError, msgspec.DecodeError) as error:
        raise UsageError(f"{path} is not a readable case: {error}") from None
