"""What the simulator reports."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple


class Location(NamedTuple):
    """A line of source."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A fault (an error) or a hazard (a warning) in a kernel."""

    kind: str
    severity: Literal["error", "warning"] = "error"
    message: str
    location: Location | None = None
    other_location: Location | None = None
    program: tuple[int, int, int] | None = None
    argument: str | None = None
    index: tuple[int, ...] | None = None

    def with_remark(self, remark: str) -> "Finding":
        return replace(self, message=f"{self.message} ({remark})")

    def __str__(self) -> str:
        return f"{self.location}: {self.kind}: {self.message}" if self.location else f"{self.kind}: {self.message}"


class KernelFault(Exception):
    """A launch broke one of the simulator's rules; `finding` says which, and where."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


class KernelWarning(UserWarning):
    """A hazard that depends on the version of the Ascend compiler."""


class DeviceWarning(UserWarning):
    """A tensor is on the wrong device. The simulator accepts that, and an NPU raises an error."""


class Unsupported(Exception):
    """The simulator cannot run this kernel, so it says nothing about whether the kernel is right."""

    def __init__(self, reason: str, location: Location | None = None) -> None:
        super().__init__(reason, location)
        self.reason = reason
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.reason}" if self.location else self.reason


class SetupError(RuntimeError):
    """The environment cannot run simulations; the message says how to repair it."""
