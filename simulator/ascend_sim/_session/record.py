"""What a simulation has found, also in the simulations nested in it and in the processes that it starts."""

import os
import threading

import msgspec

from ascend_sim._session.capture import Capture
from ascend_sim._session.coverage import Coverage
from ascend_sim._session.findings import Finding, Location, Unsupported
from ascend_sim._session.forks import Mailbox, MailboxAddress, RemoteMailbox

# Guards every record. It is held across a fork, so that the child does not inherit it from another thread.
_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class RecordEntry(msgspec.Struct, omit_defaults=True):
    """One addition to a record."""

    finding: Finding | None = None
    is_once_per_line: bool = False
    stopped_the_launch: bool = False
    launch_error: Finding | None = None
    hint: Finding | None = None
    device_warning: Finding | None = None
    unsupported: tuple[str, Location | None] | None = None
    not_checked: str | None = None
    launches: int = 0
    variants: int = 0  # that a launch can choose from
    coverage: Coverage | None = None


class Record:
    """Collects entries into the current capture, and keeps totals over all captures."""

    def __init__(self) -> None:
        self.outer: Record | None = None
        self._capture = Capture()
        self._not_checked: set[str] = set()
        self._launches = 0
        self._coverage = Coverage()
        self._mailbox = Mailbox()
        # Those of the simulations in which this process was spawned.
        self.parents: list[RemoteMailbox] = []

    @property
    def is_in_child(self) -> bool:
        """Says whether another process judges what is recorded here."""
        return self._mailbox.is_in_child or bool(self.parents) or (self.outer is not None and self.outer.is_in_child)

    def addresses(self) -> list[MailboxAddress]:
        """Returns where a spawned process must send its entries: to this record, and to all that this one adds to."""
        own = [self._mailbox.address(), *(parent.address for parent in self.parents)]
        return own + (self.outer.addresses() if self.outer else [])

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
        """Starts an empty capture, and returns the one that ends. No entry of another thread falls between them."""
        with _lock:
            self._receive()
            ended = self._capture
            self._capture = Capture()
            return ended

    def has_found(self, finding: Finding) -> bool:
        """Says whether the current capture has a finding of this kind at this line."""
        return any(seen.kind == finding.kind and seen.location == finding.location for seen in self._capture.findings)

    def has_warned_of_device(self, finding: Finding) -> bool:
        """Says whether the current capture has a device warning at this line."""
        return any(seen.location == finding.location for seen in self._capture.device_warnings)

    def note_unsupported(self, error: Unsupported) -> None:
        self.add(RecordEntry(unsupported=(error.reason, error.location)))

    def note_not_checked(self, reason: str) -> None:
        self.add(RecordEntry(not_checked=reason))

    def add(self, entry: RecordEntry) -> None:
        """Adds an entry here, in the outer simulation, and in the parents of this process."""
        with _lock:
            self._apply(entry)
        receivers: list[Mailbox | RemoteMailbox] = [*self.parents]
        if self._mailbox.is_in_child:
            receivers.append(self._mailbox)
        for receiver in receivers:
            receiver.send(msgspec.msgpack.encode(entry, enc_hook=int))  # An index may be a numpy integer.
        if self.outer is not None:
            self.outer.add(entry)

    def _receive(self) -> None:
        for message in self._mailbox.receive():
            self._apply(msgspec.msgpack.decode(message, type=RecordEntry))

    def _apply(self, entry: RecordEntry) -> None:
        """Adds an entry to this record alone."""
        capture = self._capture
        if entry.finding and not (entry.is_once_per_line and self.has_found(entry.finding)):
            capture.findings.append(entry.finding)
        if entry.finding and entry.stopped_the_launch:
            capture.stops.append(entry.finding)
        if entry.launch_error:
            capture.launch_errors.append(entry.launch_error)
        if entry.hint and entry.hint not in capture.hints:
            capture.hints.append(entry.hint)
        if not capture.unsupported:
            capture.findings_before_gap = len(capture.findings)
        if entry.device_warning and not self.has_warned_of_device(entry.device_warning):
            capture.device_warnings.append(entry.device_warning)
        if entry.unsupported:
            capture.unsupported.append(Unsupported(*entry.unsupported))
        if entry.not_checked:
            self._not_checked.add(entry.not_checked)
        if entry.coverage:
            capture.coverage.merge(entry.coverage)
            self._coverage.merge(entry.coverage)
        self._launches += entry.launches
        capture.launches += entry.launches
        capture.most_variants = max(capture.most_variants, entry.variants)
