"""What results store as text: a place in a source file, the command that replays a case, and a race of pipes."""

import re
import shlex
from typing import NamedTuple

_REPLAY = ["ascend-conformance", "replay"]
_PIPE_RACE = re.compile(
    r"(?P<later_call>\S[^:]{0,80}?) on pipe (?P<later_pipe>\w+) (?P<later_verb>\w+) (?P<place>byte .{1,200}?), "
    r"which (?P<earlier_call>.{1,80}?) on pipe (?P<earlier_pipe>\w+) (?P<earlier_verb>\w+) at "
)
_REMEDY = re.compile(r"\. (?:Put|Call) (\w+(?:<[\w:]+>)?)")


class Place(NamedTuple):
    """The parts of a location of the form FILE:LINE."""

    file: str
    line: str  # text, since stored results may hold anything

    @classmethod
    def parse(cls, location: str) -> "Place":
        file, _, line = location.rpartition(":")
        return cls(file, line)


class ReplayCommand(NamedTuple):
    """The command that runs a finding's case again."""

    case_file: str
    options: list[str]

    @classmethod
    def parse(cls, text: str | None) -> "ReplayCommand | None":
        """Reads a command from stored results. Gives None if the text is not such a command."""
        try:
            _program, _subcommand, case_file, *options = shlex.split(text or "")
        except ValueError:
            return None
        return cls(case_file, options)

    def __str__(self) -> str:
        return shlex.join([*_REPLAY, self.case_file, *self.options])


class PipeAccess(NamedTuple):
    call: str
    pipe: str
    verb: str


class PipeRace(NamedTuple):
    """The parts of the message of a `pipe-race`."""

    earlier: PipeAccess
    later: PipeAccess
    place: str
    missing: str  # the call that would order the two

    @classmethod
    def parse(cls, message: str) -> "PipeRace | None":
        """Gives None if the message has another form."""
        race = _PIPE_RACE.search(message.partition(": ")[2])
        remedy = _REMEDY.search(message)
        if race is None or remedy is None:
            return None
        earlier = PipeAccess(*race.group("earlier_call", "earlier_pipe", "earlier_verb"))
        later = PipeAccess(*race.group("later_call", "later_pipe", "later_verb"))
        return cls(earlier, later, race["place"], remedy[1])
