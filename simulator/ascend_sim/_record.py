"""What a simulation has found, also in the simulations nested in it and in the processes forked from it."""

import os
import threading
from collections import deque

import msgspec

from ascend_sim._coverage import Coverage
from ascend_sim._findings import Finding, Location, Unsupported
from ascend_sim._forks import Mailbox

_MOST_STOPS = 1000
_receiving = threading.Lock()
os.register_at_fork(before=_receiving.acquire, after_in_parent=_receiving.release, after_in_child=_receiving.release)


class News(msgspec.Struct, omit_defaults=True):
    """One addition to a record."""

    finding: Finding | None = None
    is_once_per_line: bool = False
    stopped_the_launch: bool = False
    launch_error: Finding | None = None
    hint: Finding | None = None
    unsupported: tuple[str, Location | None] | None = None
    not_checked: str | None = None
    launches: int = 0
    configs: int = 0  # that an autotuner can choose from
    coverage: Coverage | None = None


class Record:
    """Each attribute is up to date when it is read, and its reader may clear it."""

    def __init__(self) -> None:
        self.outer: Record | None = None
        self._findings: list[Finding] = []
        self._launch_errors: list[Finding] = []
        self._stops: deque[Finding] = deque(maxlen=_MOST_STOPS)
        self._hints: list[Finding] = []
        self._unsupported: list[Unsupported] = []
        self._not_checked: set[str] = set()
        self._launches = 0
        self._most_configs = 1
        self._coverage = Coverage()
        self._mailbox = Mailbox()

    @property
    def findings(self) -> list[Finding]:
        self._receive()
        return self._findings

    @property
    def launch_errors(self) -> list[Finding]:
        """The ordinary exceptions that left a launch. Each is a fault if the caller hid it and went on."""
        self._receive()
        return self._launch_errors

    @property
    def stops(self) -> deque[Finding]:
        """The latest findings that a launch did not go on past."""
        self._receive()
        return self._stops

    @property
    def hints(self) -> list[Finding]:
        """What may explain a wrong result, but is no fault if the results are right."""
        self._receive()
        return self._hints

    @property
    def unsupported(self) -> list[Unsupported]:
        """Kept even if the caller catches them, so that a fallback path cannot hide a launch that did not run."""
        self._receive()
        return self._unsupported

    @property
    def not_checked(self) -> set[str]:
        self._receive()
        return self._not_checked

    @property
    def launches(self) -> int:
        self._receive()
        return self._launches

    @launches.setter
    def launches(self, count: int) -> None:
        self._launches = count

    @property
    def most_configs(self) -> int:
        """The largest number of usable configs that an autotuned kernel had."""
        self._receive()
        return self._most_configs

    @most_configs.setter
    def most_configs(self, count: int) -> None:
        self._most_configs = count

    @property
    def coverage(self) -> Coverage:
        self._receive()
        return self._coverage

    @coverage.setter
    def coverage(self, coverage: Coverage) -> None:
        self._coverage = coverage

    def has_found(self, finding: Finding) -> bool:
        """Says whether a finding of this kind at this line is recorded."""
        return any((seen.kind, seen.location) == (finding.kind, finding.location) for seen in self._findings)

    def note_unsupported(self, error: Unsupported) -> None:
        self.add(News(unsupported=(error.reason, error.location)))

    def note_not_checked(self, reason: str) -> None:
        self.add(News(not_checked=reason))

    def add(self, news: News) -> None:
        self._apply(news)
        if self._mailbox.is_in_child:
            self._mailbox.send(msgspec.msgpack.encode(news, enc_hook=int))  # An index may be a numpy integer.
        if self.outer is not None:
            self.outer.add(news)

    def _receive(self) -> None:
        with _receiving:
            for message in self._mailbox.receive():
                self._apply(msgspec.msgpack.decode(message, type=News))

    def _apply(self, news: News) -> None:
        if news.finding and not (news.is_once_per_line and self.has_found(news.finding)):
            self._findings.append(news.finding)
        if news.finding and news.stopped_the_launch:
            self._stops.append(news.finding)
        if news.launch_error:
            self._launch_errors.append(news.launch_error)
        if news.hint and news.hint not in self._hints:
            self._hints.append(news.hint)
        if news.unsupported:
            self._unsupported.append(Unsupported(*news.unsupported))
        if news.not_checked:
            self._not_checked.add(news.not_checked)
        if news.coverage:
            self._coverage.merge(news.coverage)
        self._launches += news.launches
        self._most_configs = max(self._most_configs, news.configs)
