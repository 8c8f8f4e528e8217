"""What a run is to do, as plain data that can be handed to any worker."""

import math

from msgspec import Struct
from msgspec.structs import replace

from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.source import is_text_at
from ascend_conformance._options import DEFAULT_SOC, DEFAULT_TIMEOUT, PROFILES

_CASES_IN_A_PART = 2000
_MOST_PARTS = 1000


class Settings(Struct, kw_only=True, frozen=True):
    """What all the checks of a run have in common."""

    target: str = "sim"
    soc: str = DEFAULT_SOC
    profile: str = "quick"
    cases: int = PROFILES["quick"].cases
    seed: int = 0
    strict: bool = False
    timeout: float = DEFAULT_TIMEOUT
    exit_first: bool = False
    compiles: bool = True  # tests and benchmarks that are not about on-chip memory do without Huawei's compiler
    compiles_every_layout: bool = True  # or they keep to its time budget

    @property
    def case_size(self) -> int:
        return PROFILES[self.profile].case_size

    def fails_on(self, severity: str) -> bool:
        return self.strict or severity == "error"


class KnownFailureEntry(Struct, frozen=True):
    """An entry of the known-failure file."""

    place: str  # where it stands in the file
    kinds: list[str]
    region: list[str]  # clauses, as for --only
    line: str  # the text of the line or statement at fault, or empty for any line
    reason: str
    link: str | None
    results: list[str] = []

    def matches(self, observation: Observation) -> bool:
        """Says whether the entry names this observation's kind, line and result. Its region is not looked at."""
        if observation.kind not in self.kinds:
            return False
        location = observation.faulty_location
        is_on_its_line = not self.line or location is None or is_text_at(self.line, location)
        is_in_its_results = not self.results or observation.result in (None, *self.results)
        return is_on_its_line and is_in_its_results


class Job(Struct, frozen=True):
    """A check, or one part of a long one."""

    operator: str
    implementation: str
    only: list[str] = []
    declaration: str | None = None  # of a user's own operator, as FILE.py:NAME or MODULE:NAME
    import_path: list[str] = []  # searched first, as a user's own pytest does
    case: Case | None = None  # replay this one, and draw none
    known: list[KnownFailureEntry] = []
    kept: list[Case] = []  # saved cases, which failed in earlier runs
    part: int = 0  # each draws cases of its own, and the first also runs the edge cases
    cases: int | None = None  # in place of the settings' number
    seconds: float | None = None  # fuzz for this long

    @property
    def identity(self) -> tuple[str, ...]:
        return self.operator, self.implementation, *self.only


class Plan(Struct, frozen=True):
    """The jobs of one run."""

    settings: Settings
    jobs: list[Job]


def in_parts(job: Job, cases: int) -> list[Job]:
    """Splits a job into parts. They depend only on the number of cases, so a seed gives the same on any workers."""
    size = max(_CASES_IN_A_PART, math.ceil(cases / _MOST_PARTS))
    parts = []
    for number, start in enumerate(range(0, cases, size)):
        saved_cases = job.kept if number == 0 else []
        parts.append(replace(job, part=number, cases=min(size, cases - start), kept=saved_cases))
    return parts
