"""Notices the exceptions that leave a Triton launch on a real device, even if the implementation catches them."""

import contextlib
import functools
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any
from unittest import mock

from ascend_conformance._model.observation import Observation
from ascend_conformance._running.tracebacks import describe_error, users_caller
from ascend_reports.internal import Signature


def _with_subclasses(base: type[object]) -> Iterator[type[object]]:
    yield base
    for subclass in base.__subclasses__():
        yield from _with_subclasses(subclass)


def _is_nested(launch: FrameType) -> bool:
    """True if a launch was made from inside another, or by Triton itself, as an autotuner's trials are."""
    for frame, _ in traceback.walk_stack(launch.f_back):
        is_tritons = str(frame.f_globals.get("__name__")).startswith("triton.")
        # `kernel[grid]` is a lambda of Triton's, which only passes the user's call on.
        if frame.f_code is launch.f_code or (is_tritons and frame.f_code.co_name != "<lambda>"):
            return True
    return False


class LaunchErrors:
    """Collects the errors that leave Triton's launches.

    Triton is patched only between `start` and `stop`, so other launches, such as timed ones, cost nothing more.
    """

    def __init__(self) -> None:
        self._patches = contextlib.ExitStack()
        self._observations: dict[Signature, Observation] = {}

    @property
    def observations(self) -> list[Observation]:
        return list(self._observations.values())

    def start(self) -> None:
        """Forgets earlier errors, and patches the parts of Triton that have been imported."""
        self.stop()
        self._observations.clear()
        if (jit := sys.modules.get("triton.runtime.jit")) is not None:
            self._wrap(jit.KernelInterface, "__getitem__", self._launcher)
            for kind in set(_with_subclasses(jit.KernelInterface)):
                if inspect.isfunction(vars(kind).get("run")):
                    self._wrap(kind, "run", self._launch)
        if (compiler := sys.modules.get("triton.compiler.compiler")) is not None:
            self._wrap(compiler.CompiledKernel, "__getitem__", self._launcher)

    def stop(self) -> None:
        self._patches.close()

    def _wrap(self, owner: type, name: str, wrapper: Callable[..., Any]) -> None:
        """Sends calls of a method to `wrapper`, with the original method as its first argument."""
        original = getattr(owner, name)

        def replacement(*arguments: Any, **options: Any) -> Any:
            return wrapper(original, *arguments, **options)

        self._patches.enter_context(mock.patch.object(owner, name, replacement))

    def _launcher(self, with_grid: Callable[..., Any], kernel: object, grid: object) -> Callable[..., Any]:
        """Takes the place of `kernel[grid]`. A compiled kernel is loaded onto the device here, which can fail too."""
        return functools.partial(self._launch, self._launch(with_grid, kernel, grid))

    def _launch(self, launch: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        """Makes a launch, and records its error unless it is part of another launch."""
        try:
            return launch(*arguments, **options)
        except Exception as error:
            # An autotuner may yet pass over the error of a nested launch. If none does, the outermost one sees it.
            if not _is_nested(sys._getframe()):
                self._record(error)
            raise

    def _record(self, error: Exception) -> None:
        """Keeps one observation for each line and type of error."""
        observation = Observation(
            kind="swallowed-error",
            message=(
                "this launch failed and the error was caught, so the result is not the kernel's. "
                f"It raised {describe_error(error)}"
            ),
            location=users_caller(),
            variety=type(error).__name__,
        )
        self._observations.setdefault(observation.signature, observation)
