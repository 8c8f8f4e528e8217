"""Carries what a forked or spawned process finds back to the process that began the simulation."""

import base64
import os
import tempfile
import weakref
from typing import IO, NamedTuple

_mailboxes: "weakref.WeakSet[Mailbox]" = weakref.WeakSet()


def _send(file: IO[bytes], message: bytes) -> None:
    # One write in append mode, so that the lines of two children do not mix.
    file.write(base64.b64encode(message) + b"\n")


class MailboxAddress(NamedTuple):
    """How a process that has not inherited a mailbox finds it."""

    path: str
    device: int
    inode: int

    def is_reachable(self) -> bool:
        """False once the mailbox is closed. Its path may then lead to another file."""
        try:
            status = os.stat(self.path)
        except OSError:
            return False
        return (status.st_dev, status.st_ino) == (self.device, self.inode)


class RemoteMailbox:
    """The mailbox of a process that has spawned this one."""

    def __init__(self, address: MailboxAddress) -> None:
        self.address = address
        self._file = open(address.path, "ab", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close).atexit = False

    def send(self, message: bytes) -> None:
        _send(self._file, message)


class Mailbox:
    """A nameless file to which other processes add messages, one on each line. It is made when it is first needed.

    A child may end with `os._exit`, so it sends each message at once. A pipe would block when nobody reads it.
    """

    def __init__(self) -> None:
        self._owner = os.getpid()
        self._file: IO[bytes] | None = None
        self._received = 0
        _mailboxes.add(self)

    @property
    def is_in_child(self) -> bool:
        return self._file is not None and os.getpid() != self._owner

    def open(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)

    def send(self, message: bytes) -> None:
        assert self._file is not None
        _send(self._file, message)

    def address(self) -> MailboxAddress:
        self.open()
        assert self._file is not None
        status = os.fstat(self._file.fileno())
        return MailboxAddress(f"/proc/{self._owner}/fd/{self._file.fileno()}", status.st_dev, status.st_ino)

    def receive(self) -> list[bytes]:
        """Returns the complete messages that have come since the last call."""
        if self._file is None or self.is_in_child:
            return []
        descriptor = self._file.fileno()
        waiting = os.fstat(descriptor).st_size - self._received
        *lines, incomplete = os.pread(descriptor, waiting, self._received).split(b"\n")
        self._received += waiting - len(incomplete)
        return [base64.b64decode(line) for line in lines]


def _open_mailboxes() -> None:
    for mailbox in list(_mailboxes):
        mailbox.open()


os.register_at_fork(before=_open_mailboxes)
