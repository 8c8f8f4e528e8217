"""What a run is to do, as plain data that can be handed to any worker."""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from ascend_conformance._cases.case import Case
from ascend_conformance._errors import UsageError


class Profile(NamedTuple):
    cases: int
    case_size: int  # elements in a drawn case; edge cases may be larger
    compile_seconds: float | None
    has_models: bool  # the shapes of real models


PROFILES = {"quick": Profile(300, 1 << 16, 3.0, False), "ci": Profile(2000, 1 << 18, None, True)}


class Settings(Struct, kw_only=True, frozen=True):
    target: str
    soc: str
    profile: str
    cases: int
    seed: int
    strict: bool
    timeout: float
    exit_first: bool

    @property
    def case_size(self) -> int:
        return PROFILES[self.profile].case_size

    @property
    def compile_seconds(self) -> float | None:
        return PROFILES[self.profile].compile_seconds

    def fails_on(self, severity: str) -> bool:
        return self.strict or severity == "error"


class Job(Struct, frozen=True):
    operator: str
    implementation: str
    only: list[str] = []
    case: Case | None = None  # replay this one, and draw none


class Plan(Struct, frozen=True):
    settings: Settings
    jobs: list[Job]


def split_implementation(text: str) -> tuple[Path | str, str]:
    """Gives the file or the module's name, and the name in it."""
    source, _, name = text.rpartition(":")
    if not source or not name:
        raise UsageError(f"--impl {text} is not of the form FILE.py:NAME or MODULE:NAME")
    if not source.lower().endswith(".py") and "/" not in source:
        return source, name
    path = Path(source).expanduser()
    if not path.is_file():
        raise UsageError(f"--impl {text}: there is no file {path}")
    return path, name


def own_kernel(operator: str) -> str:
    return f"ascend_kernels:{operator}"
