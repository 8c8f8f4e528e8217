"""Keeps the process-wide settings that users' code changes in force for that code alone."""

import contextlib
import ctypes
import functools
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import overrides
from torch.utils import _device, _python_dispatch

_C_LIBRARY = ctypes.CDLL(None)
# Code that replaces a function of these, as in `torch.softmax = mine`, would otherwise be judged against itself.
_NAMESPACES = (torch, torch.nn.functional, torch.Tensor)
_MISSING = object()
# torch sets inference mode only through a guard, which undoes its work when it is freed.
_inference_guards: list[object] = []


@dataclass(frozen=True, eq=False)
class _Setting:
    """How to read and write one process-wide setting."""

    read: Callable[[], Any]  # gives None if the setting has no value that could be written back
    write: Callable[[Any], object]


def _set_inference_mode(is_on: bool) -> None:
    guard = torch.inference_mode(is_on)
    guard.__enter__()
    _inference_guards.append(guard)


def _flushes_denormals() -> bool:
    """Reads the processor's flag through Python's own arithmetic, since torch cannot be asked."""
    return sys.float_info.min / 2 == 0


def _matmul_precision() -> str | None:
    try:
        return torch.get_float32_matmul_precision()
    except RuntimeError:  # it was set through `fp32_precision`, which is a setting of its own here
        return None


def _determinism() -> tuple[bool, bool]:
    return torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()


def _set_determinism(flags: tuple[bool, bool]) -> None:
    # The public function also imports torch's compiler, which takes seconds.
    is_on, warn_only = flags
    torch._C._set_deterministic_algorithms(is_on, warn_only=warn_only)


def _set_warning_filters(filters: list[Any]) -> None:
    warnings.resetwarnings()
    vars(warnings)["filters"].extend(filters)


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:  # it was deleted
        return None


def _set_working_folder(folder: str) -> None:
    with contextlib.suppress(OSError):
        os.chdir(folder)


def _attribute(owner: object, name: str) -> _Setting:
    """Makes a setting of an attribute. Its value is wrapped in a tuple, since None is a value here."""
    return _Setting(lambda: (getattr(owner, name, None),), lambda value: setattr(owner, name, value[0]))


def _keyed(read: Callable[..., Any], write: Callable[..., object], *key: str) -> _Setting:
    return _Setting(functools.partial(read, *key), functools.partial(write, *key))


def _autocast_settings() -> Iterator[_Setting]:
    # torch_npu renames the third, but its first name stays valid.
    for device in ("cpu", "cuda", "privateuseone"):
        yield _keyed(torch.is_autocast_enabled, torch.set_autocast_enabled, device)
        yield _keyed(torch.get_autocast_dtype, torch.set_autocast_dtype, device)


def _precision_settings() -> Iterator[_Setting]:
    yield _Setting(_matmul_precision, torch.set_float32_matmul_precision)
    if not hasattr(torch._C, "_get_fp32_precision_getter"):  # before torch 2.9
        return
    keys = [("generic", "all"), ("cuda", "all"), ("cuda", "matmul")]
    keys += [("mkldnn", operation) for operation in ("all", "matmul", "conv", "rnn")]
    for key in keys:
        yield _keyed(torch._C._get_fp32_precision_getter, torch._C._set_fp32_precision_setter, *key)


# Writing one setting may change a later one, never an earlier one.
_SETTINGS = [
    _Setting(torch.is_inference_mode_enabled, _set_inference_mode),
    _Setting(torch.is_grad_enabled, torch.set_grad_enabled),
    _Setting(torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    _Setting(torch.get_default_dtype, torch.set_default_dtype),
    # The default device is these two, and a function mode.
    _attribute(torch._GLOBAL_DEVICE_CONTEXT, "device_context"),
    _attribute(_device, "CURRENT_DEVICE"),
    *_autocast_settings(),
    *_precision_settings(),
    _Setting(torch._C._get_mkldnn_enabled, torch._C._set_mkldnn_enabled),
    _Setting(torch.backends.cuda.flash_sdp_enabled, torch.backends.cuda.enable_flash_sdp),
    _Setting(torch.backends.cuda.math_sdp_enabled, torch.backends.cuda.enable_math_sdp),
    _Setting(
        torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed, torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp
    ),
    _Setting(_determinism, _set_determinism),
    _Setting(_flushes_denormals, torch.set_flush_denormal),
    _Setting(_C_LIBRARY.fegetround, _C_LIBRARY.fesetround),
    _Setting(np.geterr, lambda actions: np.seterr(**actions)),
    _Setting(lambda: list(warnings.filters), _set_warning_filters),
    _Setting(sys.getrecursionlimit, sys.setrecursionlimit),
    _Setting(_working_folder, _set_working_folder),
]


@dataclass(frozen=True, eq=False)
class _ModeStack:
    """One of torch's stacks of function or dispatch modes."""

    read: Callable[[], list[Any]]
    pop: Callable[[], object]
    push: Callable[[Any], object]

    def write(self, modes: list[Any]) -> None:
        if (present := self.read()) != modes:
            for _ in present:
                self.pop()
            for mode in modes:
                self.push(mode)


_MODE_STACKS = [
    _ModeStack(overrides._get_current_function_mode_stack, overrides._pop_mode, overrides._push_mode),
    _ModeStack(
        _python_dispatch._get_current_dispatch_mode_stack, _python_dispatch._pop_mode, _python_dispatch._push_mode
    ),
]


def _write_settings(values: dict[_Setting, Any]) -> None:
    for setting, value in values.items():
        if value is not None and setting.read() != value:
            setting.write(value)


def _set_function(namespace: object, name: str, function: object) -> None:
    if function is _MISSING:
        delattr(namespace, name)
    else:
        setattr(namespace, name, function)


def _replaced_functions(namespace: object, before: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Lists the functions that were replaced. Libraries add new names, so those count only if they hide a method."""
    now = vars(namespace)
    with contextlib.suppress(Exception):  # a value may refuse to be compared
        if now == before:
            return
    inherited = namespace.__base__ if isinstance(namespace, type) else None
    for name, value in list(now.items()):
        original = before.get(name, getattr(inherited, name, None))
        if value is not original and callable(original):
            yield name, value


class GlobalState:
    """What one piece of users' code has changed. Whatever it has left alone stays as its caller has it."""

    def __init__(self) -> None:
        self._settings: dict[_Setting, Any] = {}
        self._modes: dict[_ModeStack, list[Any]] = {stack: [] for stack in _MODE_STACKS}
        self._functions: dict[object, dict[str, Any]] = {namespace: {} for namespace in _NAMESPACES}

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        """Applies the changes so far. On leaving, notes any new ones and undoes them all."""
        with self._own_functions(), self._own_settings(), self._own_modes():
            yield

    @contextlib.contextmanager
    def _own_settings(self) -> Iterator[None]:
        outer = {setting: setting.read() for setting in _SETTINGS}
        if self._settings:
            _write_settings(outer | self._settings)
        try:
            yield
        finally:
            now = {setting: setting.read() for setting in _SETTINGS}
            self._settings = {setting: value for setting, value in now.items() if value != outer[setting]}
            if self._settings:
                _write_settings(outer)

    @contextlib.contextmanager
    def _own_modes(self) -> Iterator[None]:
        outer = {stack: stack.read() for stack in _MODE_STACKS}
        for stack, modes in outer.items():
            # torch wants the default device's mode at the bottom.
            stack.write([*self._modes[stack], *modes])
        try:
            yield
        finally:
            for stack, modes in outer.items():
                self._modes[stack] = [mode for mode in stack.read() if mode not in modes]
                stack.write(modes)

    @contextlib.contextmanager
    def _own_functions(self) -> Iterator[None]:
        outer = {namespace: vars(namespace).copy() for namespace in _NAMESPACES}
        for namespace, functions in self._functions.items():
            for name, function in functions.items():
                setattr(namespace, name, function)
        try:
            yield
        finally:
            for namespace, before in outer.items():
                self._functions[namespace] = dict(_replaced_functions(namespace, before))
                for name in self._functions[namespace]:
                    _set_function(namespace, name, before.get(name, _MISSING))
