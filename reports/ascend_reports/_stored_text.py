"""Two things that results store as text: a place in a source file, and the command that replays a case."""

import shlex
from typing import NamedTuple

_REPLAY = ["ascend-conformance", "replay"]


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
