"""Lets a module define `@triton.autotune` kernels before any simulation has begun."""

import contextlib
import functools
from typing import Any

from ascend_sim._findings import SetupError
from ascend_sim._frontend.installation import find_installation


def _benchmark_on_the_device(*arguments: Any, **options: Any) -> Any:
    from triton.runtime import driver

    return driver.active.get_benchmarker()(*arguments, **options)


def allow_autotune_without_a_device() -> None:
    """triton-ascend 3.2 asks the driver for its benchmark as the decorator runs; this defers that, as later ones do."""
    with contextlib.suppress(SetupError, ImportError):
        installation = find_installation()
        if installation is not None and installation.is_ascend and installation.version.startswith("3.2"):
            import triton

            decorator = triton.runtime.autotuner.autotune
            triton.autotune = functools.update_wrapper(
                functools.partial(decorator, do_bench=_benchmark_on_the_device), decorator
            )
