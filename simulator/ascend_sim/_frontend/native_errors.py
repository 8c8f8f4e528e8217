"""Catches the messages of MLIR passes that run in this process. They print to the file descriptor, not to Python."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator

_STDERR = 2


@contextlib.contextmanager
def as_a_tool() -> Iterator[None]:
    """Makes a failed pass raise as a separate program would: a `CalledProcessError` with what it printed."""
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(_STDERR)
        os.dup2(log.fileno(), _STDERR)
        try:
            yield
        except RuntimeError as error:
            log.seek(0)
            raise subprocess.CalledProcessError(1, "MLIR passes", stderr=log.read() + str(error).encode()) from error
        else:
            # Another thread may have printed meanwhile.
            log.seek(0)
            with contextlib.suppress(OSError):
                os.write(stderr, log.read())
        finally:
            os.dup2(stderr, _STDERR)
            os.close(stderr)
