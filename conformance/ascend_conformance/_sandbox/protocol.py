"""The messages between a check and the child process that runs the implementation: MessagePack, never pickle.

The child answers a `Setup` with a `Loaded`, and then each `Request` with a `CaseResult`.
"""

from multiprocessing.connection import Connection
from typing import Literal, TypeVar

from msgspec import Struct, msgpack

from ascend_conformance._model.case import Case
from ascend_conformance._model.plan import KnownFailureEntry

# What the child is doing, as one byte of a shared file. Each has a time allowance of its own.
ACTIVITIES = ("suite", "host", "compiling", "simulating")
ACTIVITY_FILE = "activity"
LOG_FILE = "log"
# The labels of the fork server's two replies.
STARTED = b"started "
ENDED = b"ended "
_Message = TypeVar("_Message")


class Request(Struct, frozen=True):
    """Asks the child to do something with one case."""

    case: Case
    action: Literal["judge", "time", "pack"] = "judge"
    known: list[KnownFailureEntry] = []  # the known failures of this case, which the child goes on past


def send(channel: Connection, message: object) -> None:
    channel.send_bytes(msgpack.encode(message))


def receive(channel: Connection, schema: type[_Message]) -> _Message:
    return msgpack.decode(channel.recv_bytes(), type=schema)
