"""The check's handles on the fork server and on one child."""

import contextlib
import mmap
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from ascend_conformance._environment import AUTOLOAD_VARIABLE, CARDS_VARIABLE
from ascend_conformance._errors import UsageError
from ascend_conformance._sandbox.output import Output
from ascend_conformance._sandbox.protocol import ACTIVITIES, ACTIVITY_FILE, ENDED, LOG_FILE, STARTED

_DUMP_BYTES = 1 << 20
_DUMP_SECONDS = 0.1
_START = "; ".join(
    [
        "import gc, sys",
        # In the working folder, a file of the user's could shadow a library.
        "sys.path[:] = filter(None, sys.path)",
        # Looking for garbage takes a quarter of the time of the imports. `main` turns it on again.
        "gc.disable()",
        "from ascend_conformance._sandbox.fork_server import main",
        "main()",
    ]
)


def _environment(card: str | None) -> dict[str, str]:
    # Cases are small, and run side by side.
    environment = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ}
    environment |= {AUTOLOAD_VARIABLE: "0", "TRITON_INTERPRET": "0"}
    # A simulation that runs in this process must not also judge the cases.
    environment["ASCEND_SIM_PARENT"] = ""
    if card is not None:
        environment[CARDS_VARIABLE] = card
    return environment


class ForkServer(contextlib.ExitStack):
    """Starts the fork server, and ends it on leaving the context. It has one child at a time.

    With `copy_of`, which must have no child at the time, the server is forked from that one and imports nothing.
    """

    def __init__(self, card: str | None = None, copy_of: "ForkServer | None" = None) -> None:
        super().__init__()
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="ascend-conformance-")))
        (folder / ACTIVITY_FILE).write_bytes(b"\0")
        with (folder / ACTIVITY_FILE).open("r+b") as file:
            self.activity = self.enter_context(mmap.mmap(file.fileno(), 1))
        # Stack dumps have a file of their own, where printing cannot push them out.
        self._dumps = self.enter_context((folder / LOG_FILE).open("a+b", buffering=0))
        self.output = self.enter_context(contextlib.closing(Output()))
        self.control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.environment = _environment(card)
        with theirs:
            if copy_of is None:
                self._start(theirs, folder)
            else:
                # A server that has died is reported when its first child is asked for.
                with contextlib.suppress(OSError):
                    socket.send_fds(copy_of.control, [bytes(folder)], [theirs.fileno(), self.output.writer])
        self.callback(self.control.close)

    def _start(self, control: socket.socket, folder: Path) -> None:
        process = subprocess.Popen(
            [sys.executable, "-u", "-c", _START, str(control.fileno()), folder],
            stdin=subprocess.DEVNULL,
            stdout=self.output.writer,
            stderr=self.output.writer,
            pass_fds=[control.fileno()],
            env=self.environment,
            start_new_session=True,
        )
        self.callback(process.wait)
        self.callback(process.kill)

    def forget_output(self) -> None:
        self.output.clear()
        self._dumps.truncate(0)

    def stack_dump(self) -> str:
        """What faulthandler wrote when the child crashed, or when it was asked to."""
        self._dumps.seek(0)
        return self._dumps.read(_DUMP_BYTES).decode(errors="replace")

    def read_number(self, label: bytes) -> int:
        """Waits for the server's next reply: a new child's process id, or an ended child's exit code.

        The reply must have the label. An exit code that was taken for a process id would kill other processes.
        """
        with contextlib.suppress(OSError, ValueError):
            while not self.output.wait_for(self.control, seconds=60):
                pass
            return int(self.control.recv(32).removeprefix(label))
        raise UsageError(f"the process that runs implementations died: {self.output.tail()[-600:].strip()}")


_started_early: list[ForkServer] = []


@contextlib.contextmanager
def early_server() -> Iterator[None]:
    """Starts a server that `take_server` can hand out in the block. Its imports then run beside this process's."""
    # A failure is reported when the server is needed.
    with contextlib.suppress(OSError):
        _started_early.append(ForkServer())
    try:
        yield
    finally:
        drop_early_server()


def drop_early_server() -> None:
    while _started_early:
        _started_early.pop().close()


def take_server(card: str | None = None) -> ForkServer:
    """Gives the server that was started early, if it has the right environment, or else a new one."""
    if _started_early and _started_early[0].environment == _environment(card):
        return _started_early.pop()
    drop_early_server()
    return ForkServer(card)


class Child:
    """A process that the fork server has forked to run an implementation."""

    def __init__(self, server: ForkServer) -> None:
        self._server = server
        ours, theirs = socket.socketpair()
        server.activity[0] = 0
        with theirs, contextlib.suppress(OSError):
            socket.send_fds(server.control, [b"f"], [theirs.fileno()])
        self.channel = Connection(ours.detach())
        self._pid = server.read_number(STARTED)

    def has_replied(self, seconds: float) -> bool:
        """Waits that long for a message, or for the channel to close."""
        return self._server.output.wait_for(self.channel, seconds)

    @property
    def stated_activity(self) -> str:
        """What the child last said that it was doing. It can still be read once the child has ended."""
        return ACTIVITIES[self._server.activity[0] % len(ACTIVITIES)]

    @property
    def activity(self) -> str:
        """What the child is doing. A busy subprocess means compiling: extensions and device kernels are built so."""
        activity = self.stated_activity
        if activity == "host":
            with contextlib.suppress(psutil.Error):
                subprocesses = psutil.Process(self._pid).children(recursive=True)
                if any(process.status() == psutil.STATUS_RUNNING for process in subprocesses):
                    return "compiling"
        return activity

    @property
    def has_died(self) -> bool:
        """True if the process is gone. The channel cannot tell, since a process that it forked may hold that open."""
        return not psutil.pid_exists(self._pid)

    def dump_stack(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGUSR1)
            time.sleep(_DUMP_SECONDS)

    def end(self) -> int:
        """Kills it, with all that it started, and gives its exit code."""
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(self._pid, signal.SIGKILL)
        self.channel.close()
        return self._server.read_number(ENDED)
