"""Implementations that fork, print, crash or change global state, and operators that watch for it."""

import ctypes
import os
import signal
import subprocess
import sys
import warnings

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ascend_conformance import operator

declare = operator(inputs={"x": "N"}, sizes="N=1..8", dtypes=["float32"])


@declare
def twice(x):
    return x * 2


def right(x):
    return x + x


def _fork(ending, fork=os.fork):
    """Gives the exit code of a forked process that ends in that way, or None inside one that is to return."""
    process = fork()
    if process == 0:
        return ending()
    return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


def forking(x):
    for ending, code in [(lambda: sys.exit(3), 3), (lambda: 1 / 0, 1), (lambda: None, 0)]:
        for fork in (os.fork, ctypes.PyDLL(None).fork):
            ended = _fork(ending, fork)
            if ended is None:
                return x * 5
            assert ended == code
    return x + x


def forking_and_wrong(x):
    return x + x if _fork(lambda: None) is None else x * 3


def loud_and_endless(x):
    while True:
        os.write(1, b"x" * 100_000)


def loud_then_aborting(x):
    subprocess.run("head -c 20000000 /dev/zero; echo; echo from a subprocess", shell=True)
    ctypes.CDLL(None).dprintf(2, b"from native code\n")
    os.abort()


@declare
def crashing_reference(x):
    os.kill(os.getpid(), signal.SIGSEGV)


class _Unreadable(torch.Tensor):
    @classmethod
    def __torch_function__(cls, *arguments, **options):
        ctypes.string_at(0)


def crashing_later(x):
    return (x + x).as_subclass(_Unreadable)


class _Functions(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        return function(*arguments, **options or {})


class _Dispatches(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        return function(*arguments, **options or {})


def _my_softmax(*arguments):
    raise AssertionError


_contexts = []


def _enter(context):
    _contexts.append(context)
    context.__enter__()


def _has(stack, kind):
    return any(isinstance(mode, kind) for mode in stack)


# Each is a change, and a way to see it.
CHANGES = {
    "dtype": (lambda: torch.set_default_dtype(torch.bfloat16), lambda: torch.get_default_dtype() == torch.bfloat16),
    "device": (lambda: torch.set_default_device("meta"), lambda: torch.zeros(0).is_meta),
    "inference": (lambda: _enter(torch.inference_mode()), lambda: torch.zeros(0).is_inference()),
    "grad": (lambda: torch.set_grad_enabled(False), lambda: not torch.is_grad_enabled()),
    "autocast": (lambda: _enter(torch.autocast("cpu")), lambda: torch.is_autocast_enabled("cpu")),
    "matmul": (
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: torch.get_float32_matmul_precision() == "medium",
    ),
    "denormal": (lambda: torch.set_flush_denormal(True), lambda: sys.float_info.min / 4 == 0),
    "determinism": (lambda: torch._C._set_deterministic_algorithms(True), torch.are_deterministic_algorithms_enabled),
    "numpy": (lambda: np.seterr(all="raise"), lambda: np.geterr()["under"] == "raise"),
    "warnings": (
        lambda: warnings.simplefilter("error", BytesWarning),
        lambda: ("error", None, BytesWarning, None, 0) in warnings.filters,
    ),
    "folder": (lambda: os.chdir("/"), lambda: os.getcwd() == "/"),
    "function mode": (
        lambda: _enter(_Functions()),
        lambda: _has(torch.overrides._get_current_function_mode_stack(), _Functions),
    ),
    "dispatch mode": (
        lambda: _enter(_Dispatches()),
        lambda: _has(torch.utils._python_dispatch._get_current_dispatch_mode_stack(), _Dispatches),
    ),
    "function": (lambda: setattr(torch, "softmax", _my_softmax), lambda: torch.softmax is _my_softmax),
    "method": (lambda: setattr(torch.Tensor, "softmax", _my_softmax), lambda: torch.Tensor.softmax is _my_softmax),
}


def change_everything():
    for change, _ in CHANGES.values():
        change()


def require(are_changed):
    wrong = [name for name, (_, is_changed) in CHANGES.items() if is_changed() != are_changed]
    assert not wrong, wrong


@declare
def watchful_reference(x):
    require(are_changed=False)
    return x * 2


def changing_in_its_first_call(x):
    if not _contexts:
        require(are_changed=False)
        change_everything()
    require(are_changed=True)
    return x + x


def watchful(x):
    require(are_changed=False)
    return x + x
