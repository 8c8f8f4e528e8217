"""Carries what a forked process finds back to the process that began the simulation."""

import base64
import os
import tempfile
import weakref
from typing import IO

_mailboxes: "weakref.WeakSet[Mailbox]" = weakref.WeakSet()


class Mailbox:
    """A nameless file to which forked processes add messages, one on each line. It is made at the first fork.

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
        # One write in append mode, so that the lines of two children do not mix.
        self._file.write(base64.b64encode(message) + b"\n")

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
