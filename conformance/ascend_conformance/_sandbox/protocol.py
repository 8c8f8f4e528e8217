"""The messages between a check and the child process that runs the implementation: MessagePack, never pickle."""

from multiprocessing.connection import Connection
from typing import Literal, TypeVar

from msgspec import Struct, msgpack

from ascend_conformance._declaration.plain_schema import PlainSchema
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.plan import KnownFailureEntry, Settings
from ascend_conformance._oracle.huawei_ratios import ErrorSums
from ascend_sim import Coverage

# What the child is doing, as one byte of a shared file. Each has a time allowance of its own.
ACTIVITIES = ("suite", "host", "compiling", "simulating")
ACTIVITY_FILE, LOG_FILE = "activity", "log"
_Message = TypeVar("_Message")


class Setup(Struct, frozen=True):
    operator: str
    declaration: str | None
    implementation: str
    settings: Settings
    folder: str
    import_path: list[str]
    skips_task_queue: bool = False


class Loaded(Struct, kw_only=True):
    error: str | None = None
    trouble: Literal["usage", "not_runnable", "broken_device"] = "usage"
    device: str = ""
    versions: dict[str, str] = {}
    supported_options: list[str] = []
    near_misses: dict[str, str] = {}
    domain: list[str] = []
    schema: PlainSchema | None = None


class Request(Struct, frozen=True):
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
    seconds: float
    operations: int
    bytes_moved: int


class Packed(Struct, frozen=True):
    """A case's calls, for a script that needs none of the suite."""

    calls: str  # as a Python literal
    tensors: bytes


class CaseResult(Struct, kw_only=True):
    status: Literal["judged", "trivial", "declined", "inconclusive", "not_runnable"] = "judged"
    reason: str = ""
    observations: list[Observation] = []
    was_compared: bool = False  # whether the values of all its results were
    elements: int = 0
    unjudged_elements: int = 0
    is_bound_too_wide: bool = False
    bound_used: float | None = None
    omitted: list[str] = []
    not_checked: list[str] = []
    errors: dict[str, ErrorSums] = {}
    scores: dict[str, tuple[float, float]] = {}
    law_was_tried: bool = False
    timing: Timing | None = None
    packed: Packed | None = None
    launches: int = 0
    evidence: Evidence | None = None
    needs_restart: bool = False
    broke_the_device: bool = False


def send(channel: Connection, message: object) -> None:
    channel.send_bytes(msgpack.encode(message))


def receive(channel: Connection, schema: type[_Message]) -> _Message:
    return msgpack.decode(channel.recv_bytes(), type=schema)
