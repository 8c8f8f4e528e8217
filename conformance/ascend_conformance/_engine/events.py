"""What the engine tells its clients about a check. Events are plain data, so they can cross to another machine."""

from collections.abc import Callable

import msgspec

from ascend_conformance._engine.script import Script
from ascend_reports import Check, Finding


class CheckProgressed(msgspec.Struct, tag=True):
    """How a check stands while it runs. Its findings are not shrunk yet, and it has not passed yet."""

    check: Check


class Exclusion(msgspec.Struct):
    """A clause that would leave a bug's inputs out of the domain, and hide no wrong value on ordinary inputs."""

    clause: str
    reason: str
    case_summary: str


class CheckFinished(msgspec.Struct, tag=True):
    """The last event of a check."""

    check: Check
    scripts: list[Script] = []
    exclusions: list[Exclusion] = []

    def script_for(self, finding: Finding) -> Script | None:
        return next((script for script in self.scripts if script.shows(finding)), None)


Event = CheckProgressed | CheckFinished
Emit = Callable[[Event], None]
_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def encode_event(event: Event) -> str:
    return msgspec.json.encode(event).decode()


def decode_event(text: str) -> Event:
    return _DECODER.decode(text)
