"""What a simulation has found, also in the simulations nested in it and in the processes forked from it."""

import os
import threading

import msgspec

from ascend_sim._session.capture import Capture
from ascend_sim._session.coverage import Coverage
from ascend_sim._session.findings import Finding, Location, Unsupported
from ascend_sim._session.forks import Mailbox

# Guards every record. It is held across a fork, so that the child does not inherit it from another thread.
_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Event(msgspec.Struct, omit_defaults=True):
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
    """Collects events into the current capture, and keeps totals over all captures."""

    def __init__(self) -> None:
        self.outer: Record | None = None
        self._capture = Capture()
        self._not_checked: set[str] = set()
        self._launches = 0
        self._coverage = Coverage()
        self._mailbox = Mailbox()

    @property
    def capture(self) -> Capture:
        """The current capture, with all that forked processes have sent so far."""
        with _lock:
            self._receive()
            return self._capture

    @property
    def not_checked(self) -> set[str]:
        with _lock:
            self._receive()
            return self._not_checked

    @property
    def launches(self) -> int:
        with _lock:
            self._receive()
            return self._launches

    @property
    def coverage(self) -> Coverage:
        with _lock:
            self._receive()
            return self._coverage

    def restart_capture(self) -> Capture:
        """Starts an empty capture, and returns the one that ends. No event of another thread falls between them."""
        with _lock:
            self._receive()
            ended = self._capture
            self._capture = Capture()
            return ended

    def has_found(self, finding: Finding) -> bool:
        """Says whether the current capture has a finding of this kind at this line."""
        return any(seen.kind == finding.kind and seen.location == finding.location for seen in self._capture.findings)

    def note_unsupported(self, error: Unsupported) -> None:
        self.add(Event(unsupported=(error.reason, error.location)))

    def note_not_checked(self, reason: str) -> None:
        self.add(Event(not_checked=reason))

    def add(self, event: Event) -> None:
        """Adds an event here, in the outer simulation, and in the parent of a forked process."""
        with _lock:
            self._apply(event)
        if self._mailbox.is_in_child:
            self._mailbox.send(msgspec.msgpack.encode(event, enc_hook=int))  # An index may be a numpy integer.
        if self.outer is not None:
            self.outer.add(event)

    def _receive(self) -> None:
        for message in self._mailbox.receive():
            self._apply(msgspec.msgpack.decode(message, type=Event))

    def _apply(self, event: Event) -> None:
        """Adds an event to this record alone."""
        capture = self._capture
        if event.finding and not (event.is_once_per_line and self.has_found(event.finding)):
            capture.findings.append(event.finding)
        if event.finding and event.stopped_the_launch:
            capture.stops.append(event.finding)
        if event.launch_error:
            capture.launch_errors.append(event.launch_error)
        if event.hint and event.hint not in capture.hints:
            capture.hints.append(event.hint)
        if event.unsupported:
            capture.unsupported.append(Unsupported(*event.unsupported))
        if event.not_checked:
            self._not_checked.add(event.not_checked)
        if event.coverage:
            capture.coverage.merge(event.coverage)
            self._coverage.merge(event.coverage)
        self._launches += event.launches
        capture.launches += event.launches
        capture.most_configs = max(capture.most_configs, event.configs)
