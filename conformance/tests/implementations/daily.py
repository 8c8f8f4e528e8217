"""Cheap implementations of softmax_lse, for tests of what is done with their findings."""

import os
import signal
import time
from pathlib import Path

import torch


def right(x):
    if not x.ndim:
        raise ValueError("x has no axes")
    return x.double().softmax(-1).nan_to_num(0).to(x.dtype)


def past_a_tile(x):
    out = right(x)
    out[..., 128:] = torch.nan
    return out


def past_a_tile_or_in_float16(x):
    return past_a_tile(x) * (torch.nan if x.dtype == torch.float16 else 1)


def raising(x):
    width = x.shape[-1]
    return right(x) if width != 17 else 1 / 0


def crashing(x):
    if x.shape[-1] > 8:
        os.kill(os.getpid(), signal.SIGSEGV)
    return right(x)


def at_one_size(x):
    return right(x) * (torch.nan if x.shape[-1] == 777 else 1)


def logged(x):
    with open(os.environ["CALL_LOG"], "a") as log:
        print(list(x.shape), x.dtype, x.stride(), file=log)
    return right(x)


def stalling(x):
    """Tells a test its process, and then waits."""
    Path("stalled").write_text(str(os.getpid()))
    time.sleep(300)


for each in (right, past_a_tile, past_a_tile_or_in_float16, raising, crashing, at_one_size, logged):
    each.only = "N=0..1000 M=0..9"


def unavailable_in_float16(x):
    from ascend_kernels._cann import Unavailable

    if x.dtype == torch.float16 and x.shape[-1] > 128:
        raise Unavailable("no such library")
    return right(x) * torch.nan
