"""Runs MLIR's passes as if they were a separate program: a failure is a `CalledProcessError` with what they printed.

They print to the file descriptor and not through Python, and a failed assertion in them ends the process.
"""

import contextlib
import faulthandler
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from typing import IO, NoReturn

_STDERR = 2
_NAME = "MLIR's passes"


def run_here(passes: Callable[[], str]) -> str:
    """Runs the passes in this process, with their error output sent to a file."""
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(_STDERR)
        os.dup2(log.fileno(), _STDERR)
        try:
            text = passes()
        except RuntimeError as error:
            raise subprocess.CalledProcessError(1, _NAME, stderr=_contents(log) + str(error).encode()) from error
        else:
            # Another thread may have printed meanwhile.
            with contextlib.suppress(OSError):
                os.write(stderr, _contents(log))
            return text
        finally:
            os.dup2(stderr, _STDERR)
            os.close(stderr)


def run_in_a_fork(passes: Callable[[], str]) -> str:
    """Runs the passes in a forked process. That is slower than `run_here`, but survives a crash."""
    with tempfile.TemporaryFile(buffering=0) as log, tempfile.TemporaryFile() as output:
        with warnings.catch_warnings():
            # Python warns of a fork beside other threads. The passes share no lock with them.
            warnings.simplefilter("ignore", DeprecationWarning)
            child = os.fork()
        if child == 0:
            _run_as_child(passes, log, output)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != 0:
            raise subprocess.CalledProcessError(status, _NAME, stderr=_contents(log))
        return _contents(output).decode()


def _run_as_child(passes: Callable[[], str], log: IO[bytes], output: IO[bytes]) -> NoReturn:
    """Writes the result or the error of the passes to a file, and ends the process."""
    status = 1
    try:
        faulthandler.disable()
        os.dup2(log.fileno(), _STDERR)
        output.write(passes().encode())
        output.flush()
        status = 0
    except Exception as error:
        log.write(getattr(error, "stderr", None) or repr(error).encode())
    finally:
        os._exit(status)


def _contents(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
