"""The fork server. It imports torch and Triton once and forks a child on request, which takes milliseconds.

It never computes or opens a device, since a fork after either can hang.
"""

import ctypes
import faulthandler
import gc
import os
import resource
import shutil
import signal
import socket
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

from ascend_conformance._running.forks import keep_from_forks
from ascend_conformance._sandbox import session
from ascend_conformance._sandbox.protocol import ENDED, LOG_FILE, STARTED

_PR_SET_PDEATHSIG = 1
_LONGEST_PATH = 4096


def _become_child(channel: int, folder: Path) -> None:
    """Sets a forked process up as a child, and serves requests in it. It never returns."""
    os.setpgid(0, 0)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    keep_from_forks(channel)
    dumps = os.open(folder / LOG_FILE, os.O_WRONLY | os.O_APPEND)
    faulthandler.enable(dumps)
    faulthandler.register(signal.SIGUSR1, dumps)
    # The stack of a forked process that crashes would be taken for the child's.
    os.register_at_fork(after_in_child=faulthandler.disable)
    try:
        session.serve(Connection(channel), folder)
    except BaseException:
        traceback.print_exc()
    os._exit(0)


def _wait(child: int, control: socket.socket) -> int:
    """Waits for the child to end, and gives its exit code.

    If the check's process dies first, its end of the socket closes, and the child is killed with all that it started.
    """
    control.settimeout(0.005)
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            break
        try:
            control.recv(1)
        except TimeoutError:
            control.settimeout(0.05)
            continue
        except OSError:
            pass
        os.killpg(child, signal.SIGKILL)
        sys.exit()
    control.settimeout(None)
    return os.waitstatus_to_exitcode(status)


def _become_copy(control: int, output: int, folder: Path) -> None:
    """Sets a forked process up as a server of its own. It never returns."""
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    os.close(output)
    try:
        _serve(socket.socket(fileno=control), folder)
    finally:
        os._exit(0)


def _serve(control: socket.socket, folder: Path) -> None:
    """Forks a child for each channel that arrives. Replies with its process id, and later with its exit code.

    A message with two descriptors asks for a copy of the server, with that socket, that output and the named folder.
    """
    try:
        while True:
            message, descriptors, _flags, _address = socket.recv_fds(control, _LONGEST_PATH, 2)
            if not descriptors:
                return
            wants_copy = len(descriptors) == 2
            child = os.fork()
            if child == 0:
                control.close()
                if wants_copy:
                    _become_copy(descriptors[0], descriptors[1], Path(os.fsdecode(message)))
                _become_child(descriptors[0], folder)
            for descriptor in descriptors:
                os.close(descriptor)
            if not wants_copy:
                control.send(STARTED + b"%d" % child)
                control.send(ENDED + b"%d" % _wait(child, control))
    finally:
        # However the check's process ends, this one sees its socket close.
        shutil.rmtree(folder, ignore_errors=True)


def main() -> None:
    """Imports what children need, and then serves the socket and the folder that the arguments name."""
    descriptor, folder_name = sys.argv[1:]
    session.preload()
    gc.freeze()
    gc.enable()
    _serve(socket.socket(fileno=int(descriptor)), Path(folder_name))
