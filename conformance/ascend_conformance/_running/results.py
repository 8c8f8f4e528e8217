"""What running one case gives, as plain data."""

from typing import Literal

from msgspec import Struct, field

from ascend_conformance._model.observation import Observation
from ascend_conformance._oracle.judge import ComparisonResult
from ascend_sim.internal import Coverage

# A huge case is `sampled` if its addresses were checked, and else `not_sampled`.
Status = Literal["judged", "trivial", "sampled", "not_sampled", "declined", "inconclusive", "not_runnable"]


class Evidence(Struct, kw_only=True):
    """What the simulator has seen: the coverage of one case, and the rest for this target so far."""

    coverage: Coverage
    not_checked: list[str] = []
    compiled: dict[str, bool] = {}  # by specialisation
    on_chip_bytes: dict[str, int] = {}


class Timing(Struct, frozen=True):
    """How long one call took, and how much work it did."""

    seconds: float
    operations: int
    bytes_moved: int


class Packed(Struct, frozen=True):
    """A case's calls, for a script that needs none of the suite."""

    calls: str  # as a Python literal
    tensors: bytes


class CaseResult(Struct, kw_only=True):
    """What came of one case."""

    status: Status = "judged"
    reason: str = ""  # why it was not judged
    observations: list[Observation] = []  # all of them: from the target, the comparison, the guard zones and the law
    comparison: ComparisonResult = field(default_factory=lambda: ComparisonResult(was_compared=False))
    not_checked: list[str] = []
    law_was_tried: bool = False
    timing: Timing | None = None  # for the action "time"
    packed: Packed | None = None  # for the action "pack"
    launches: int = 0
    evidence: Evidence | None = None
    needs_restart: bool = False
    broke_the_device: bool = False

    @property
    def has_run(self) -> bool:
        """True if the implementation took the case, whether or not it got it right."""
        return self.status in ("judged", "trivial", "sampled")

    @property
    def has_passed(self) -> bool:
        return self.has_run and not any(observation.is_error for observation in self.observations)
