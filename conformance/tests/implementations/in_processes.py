"""Versions of softmax that show in which processes they run."""

import fcntl
import functools
import os
from pathlib import Path

import ascend_references


def noted(x):
    """Leaves a file for its process, and is wrong for every seventh length."""
    Path(f"process-{os.getpid()}").touch()
    out, lse = ascend_references.softmax_lse(x)
    return out, lse + (x.shape[-1] % 7 == 0)


def crashes_on_long_rows(x):
    if x.shape[-1] > 1000:
        os.abort()
    return ascend_references.softmax_lse(x)


@functools.cache
def __getattr__(name):
    """Gives `alone`, which only one process at a time can load."""
    if name != "alone":
        raise AttributeError(name)
    fcntl.flock(os.open("lock", os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
    return lambda x: ascend_references.softmax_lse(x)
