"""Lets a module define `@triton.autotune` kernels before any simulation has begun."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

from ascend_sim._session.findings import SetupError
from ascend_sim._triton.installation import find_installation


def _benchmark_on_the_device(*arguments: Any, **options: Any) -> Any:
    from triton.runtime import driver

    return driver.active.get_benchmarker()(*arguments, **options)


def _with_deferred_benchmark(initialise: Callable[..., None]) -> Callable[..., None]:
    """Wraps `Autotuner.__init__`, so that it does not ask the driver for a benchmark."""
    signature = inspect.signature(initialise)

    @functools.wraps(initialise)
    def deferring(*arguments: Any, **options: Any) -> None:
        bound = signature.bind(*arguments, **options)
        if bound.arguments.get("do_bench") is None:
            bound.arguments["do_bench"] = _benchmark_on_the_device
        initialise(*bound.args, **bound.kwargs)

    return deferring


def allow_autotune_without_a_device() -> None:
    """Lets `@triton.autotune` run with no device.

    triton-ascend 3.2 asks the driver for its benchmark as the decorator runs; this defers that, as later ones do.

    It changes the class and not `triton.autotune`, which Ascend's own autotuner replaces when it is imported.
    """
    with contextlib.suppress(SetupError, ImportError):
        installation = find_installation()
        if installation is not None and installation.is_ascend and installation.version.startswith("3.2"):
            from triton.runtime import Autotuner

            Autotuner.__init__ = _with_deferred_benchmark(Autotuner.__init__)
