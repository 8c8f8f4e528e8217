"""The messages between a check and the child process that runs the implementation: MessagePack, never pickle."""

from multiprocessing.connection import Connection
from typing import Literal, TypeVar

from msgspec import Struct, field, msgpack

from ascend_conformance._declaration.plain_schema import PlainSchema
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import KnownFailureEntry, Settings
from ascend_conformance._oracle.judge import ComparisonResult
from ascend_sim.internal import Coverage

# What the child is doing, as one byte of a shared file. Each has a time allowance of its own.
ACTIVITIES = ("suite", "host", "compiling", "simulating")
ACTIVITY_FILE = "activity"
LOG_FILE = "log"
_Message = TypeVar("_Message")


class Setup(Struct, frozen=True):
    """The first message to a child: what to load."""

    operator: str
    declaration: str | None
    implementation: str
    settings: Settings
    folder: str
    import_path: list[str]
    skips_task_queue: bool = False


class Loaded(Struct, kw_only=True):
    """The reply to `Setup`: what the implementation supports, or why it could not be loaded."""

    error: str | None = None
    trouble: Literal["usage", "not_runnable", "broken_device"] = "usage"
    device: str = ""
    versions: dict[str, str] = {}
    supported_options: list[str] = []
    near_misses: dict[str, str] = {}
    domain: list[str] = []
    schema: PlainSchema | None = None


class Request(Struct, frozen=True):
    """Asks the child to do something with one case."""

    case: Case
    action: Literal["judge", "time", "pack"] = "judge"
    known: list[KnownFailureEntry] = []  # the known failures of this case, which the child goes on past


class Evidence(Struct, kw_only=True):
    """What the simulator has seen: the coverage of one case, and the rest for this child so far."""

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
    """The reply to a `Request`."""

    status: Literal["judged", "trivial", "declined", "inconclusive", "not_runnable"] = "judged"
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
        return self.status in ("judged", "trivial")


def send(channel: Connection, message: object) -> None:
    channel.send_bytes(msgpack.encode(message))


def receive(channel: Connection, schema: type[_Message]) -> _Message:
    return msgpack.decode(channel.recv_bytes(), type=schema)
